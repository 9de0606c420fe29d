# 37 rooms of S3DIS Area 6. Choose settings on dev (validation), and report test.
_base_ = ["../datasets/scenes.py", "../models/ptv3_small.py"]

scenes = dict(
    data_root="$UGA_DATA/office",
    classes="s3dis",
    voxel_size=0.06,
    create_with="office --root-path DUMP_FOLDER",
)
model = dict(classes=scenes["classes"], voxel_size=scenes["voxel_size"])
# Without loader workers: on a CPU they would take cores from the model.
train_dataloader = dict(batch_size=2, num_workers=0, dataset=dict(scenes, split="train"))
val_dataloader = dict(num_workers=0, dataset=dict(scenes, split="dev"))
test_dataloader = dict(num_workers=0, dataset=dict(scenes, split="test"))
del scenes
