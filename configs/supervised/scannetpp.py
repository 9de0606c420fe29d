_base_ = ["../pretrain/scannetpp.py"]
model = dict(with_novel=True, decode_head=dict(novel_bias=True))
train_dataloader = dict(dataset=dict(novel_labels=True))
default_hooks = dict(checkpoint=dict(save_best="mIoU_all"))
