_base_ = [
    "../_base_/benchmarks/s3dis.py",
    "../_base_/schedules/adapt.py",
    "../_base_/teachers/view_office.py",
]
pretrain_config = "configs/pretrain/s3dis.py"
load_from = "work_dirs/pretrain/s3dis/model.pth"
model = dict(
    with_novel=True,
    data_preprocessor=dict(mix_prob=0.0),
    decode_head=dict(losses=[dict(type="CrossEntropyLoss")]),
)
