# The teacher labels each augmented batch, as in GFS-VL's release.
_base_ = ["scannet_1shot.py"]
teacher_per_batch = True
