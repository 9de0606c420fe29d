_base_ = [
    "../_base_/benchmarks/scannetpp.py",
    "../_base_/schedules/adapt.py",
    "../_base_/teachers/regionplc.py",
]
pretrain_config = "configs/pretrain/scannetpp.py"
load_from = "work_dirs/pretrain/scannetpp/model.pth"
model = dict(
    with_novel=True,
    data_preprocessor=dict(mix_prob=0.0),
    decode_head=dict(losses=[dict(type="CrossEntropyLoss")]),
)
optim_wrapper = dict(optimizer=dict(lr=7e-3))
