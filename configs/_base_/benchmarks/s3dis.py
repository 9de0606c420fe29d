# S3DIS: 6 base and 5 novel classes of this project's choosing, scored on Area 5.
_base_ = ["../datasets/scenes.py", "../models/ptv3.py"]

scenes = dict(
    data_root="$UGA_DATA/s3dis",
    classes="s3dis",
    create_with="s3dis --root-path RAW_S3DIS",
)
model = dict(classes=scenes["classes"])
train_dataloader = dict(dataset=dict(scenes, split=[f"Area_{n}" for n in (1, 2, 3, 4, 6)]))
val_dataloader = dict(dataset=dict(scenes, split="Area_5"))
test_dataloader = dict(dataset=dict(scenes, split="Area_5"))
del scenes
