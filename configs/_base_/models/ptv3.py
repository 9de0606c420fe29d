# The published 46M-parameter model, as Phase 1 trains it.
model = dict(
    type="GFSSegmentor",
    with_novel=False,
    voxel_size=0.02,
    voting=True,
    data_preprocessor=dict(type="PointPreprocessor", features=["color", "normal"], mix_prob=0.8),
    backbone=dict(
        type="PTv3",
        in_channels=6,
        enc_channels=[32, 64, 128, 256, 512],
        enc_depths=[2, 2, 2, 6, 2],
        dec_channels=[64, 64, 128, 256],
        dec_depths=[2, 2, 2, 2],
        patch_size=1024,
        drop_path=0.3,
    ),
    decode_head=dict(
        type="GFSVLHead", losses=[dict(type="CrossEntropyLoss"), dict(type="LovaszLoss")]
    ),
)
