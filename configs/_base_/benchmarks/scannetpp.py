# ScanNet++: 12 base and 18 novel classes. The test first thins a scene to 1 cm voxels.
_base_ = ["../datasets/scenes.py", "../models/ptv3.py"]

scenes = dict(
    data_root="$UGA_DATA/scannetpp",
    classes="scannetpp",
    create_with="scannetpp --root-path RAW_SCANNETPP",
)
model = dict(classes=scenes["classes"], thinning=0.01)
train_dataloader = dict(dataset=dict(scenes, split="train_grid1mm_chunk6x6_stride3x3"))
val_dataloader = dict(dataset=dict(scenes, split="val"))
test_dataloader = dict(dataset=dict(scenes, split="val"))
del scenes
