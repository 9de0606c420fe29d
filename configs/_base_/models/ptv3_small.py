# A PTv3 for coarse voxels and short runs on a CPU.
_base_ = ["ptv3.py"]
model = dict(
    data_preprocessor=dict(features=["color", "normal", "height"], mix_prob=0.0),
    backbone=dict(
        in_channels=7,
        stem_kernel=3,
        enc_channels=[32, 48, 64, 96],
        enc_depths=[1, 1, 2, 1],
        dec_channels=[32, 48, 64],
        dec_depths=[1, 1, 1],
        mlp_ratio=2,
        patch_size=128,
        drop_path=0.0,
        norm_momentum=0.05,  # the statistics must settle within a few hundred steps
    ),
)
