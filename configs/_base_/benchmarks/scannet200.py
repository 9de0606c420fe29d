# ScanNet200: ScanNet's scenes, with 12 base and 45 novel classes.
_base_ = ["../datasets/scenes.py", "../models/ptv3.py"]

scenes = dict(
    data_root="$UGA_DATA/scannet",
    classes="scannet200",
    create_with="scannet --root-path RAW_SCANNET",
)
model = dict(classes=scenes["classes"])
train_dataloader = dict(dataset=dict(scenes, split="train"))
val_dataloader = dict(dataset=dict(scenes, split="val"))
test_dataloader = dict(dataset=dict(scenes, split="val"))
del scenes
