_base_ = [
    "../_base_/benchmarks/synthetic.py",
    "../_base_/schedules/adapt.py",
    "../_base_/teachers/prototype.py",
]
pretrain_config = "configs/pretrain/synthetic.py"
load_from = "work_dirs/pretrain/synthetic/model.pth"
model = dict(with_novel=True, decode_head=dict(losses=[dict(type="CrossEntropyLoss")]))
train_cfg = dict(max_epochs=12)
optim_wrapper = dict(optimizer=dict(lr=7e-3))
auto_scale_lr = dict(base_batch_size=2)
