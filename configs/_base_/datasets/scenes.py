# The loaders and pipelines of every benchmark, which adds its folder, splits and classes.
train_dataloader = dict(
    batch_size=12,  # in total, over all ranks
    num_workers=4,
    sampler=dict(type="SeededSampler", shuffle=True),
    dataset=dict(
        type="SceneDataset",
        pipeline=[
            dict(type="ShiftToOrigin"),
            dict(type="RandomDropout", ratio=0.2, prob=0.2),
            dict(type="RandomRotate", axis="z", degrees=180, prob=0.5),
            dict(type="RandomRotate", axis="x", degrees=180 / 64, prob=0.5),
            dict(type="RandomRotate", axis="y", degrees=180 / 64, prob=0.5),
            dict(type="RandomScale", low=0.9, high=1.1),
            dict(type="RandomFlip", axis="x", prob=0.5),
            dict(type="RandomFlip", axis="y", prob=0.5),
            dict(type="RandomJitter", sigma=0.005, clip=0.02),
            dict(type="ElasticDistortion", scales=[(0.2, 0.4), (0.8, 1.6)], prob=0.95),
            dict(type="RandomAutoContrast", prob=0.2),
            dict(type="RandomColorShift", ratio=0.05, prob=0.95),
            dict(type="RandomColorNoise", ratio=0.05, prob=0.95),
            dict(type="GridSample"),
            dict(type="SphereCrop", max_points=102_400),
            dict(type="CenterXY"),
            dict(type="PackTrainingScene"),
        ],
    ),
)
val_dataloader = test_dataloader = dict(
    batch_size=1,
    num_workers=1,
    sampler=dict(type="SeededSampler", shuffle=False),
    dataset=dict(
        type="SceneDataset",
        novel_labels=True,
        pipeline=[dict(type="ShiftToOrigin"), dict(type="PackTestScene")],
    ),
)
