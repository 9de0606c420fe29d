_base_ = ["../_base_/benchmarks/synthetic.py", "../_base_/schedules/pretrain.py"]
train_cfg = dict(max_epochs=32, val_interval=16)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(blocks=dict(lr_mult=0.5))))
auto_scale_lr = dict(base_batch_size=2)
