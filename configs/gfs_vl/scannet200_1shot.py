_base_ = [
    "../_base_/benchmarks/scannet200.py",
    "../_base_/schedules/adapt.py",
    "../_base_/teachers/regionplc.py",
]
pretrain_config = "configs/pretrain/scannet200.py"
load_from = "work_dirs/pretrain/scannet200/model.pth"
model = dict(
    with_novel=True,
    data_preprocessor=dict(mix_prob=0.0),
    decode_head=dict(losses=[dict(type="CrossEntropyLoss")]),
)
teacher = dict(infill_threshold=0.9)
