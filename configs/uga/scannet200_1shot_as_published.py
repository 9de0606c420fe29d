# The teacher labels each augmented batch, as in GFS-VL's release.
_base_ = ["scannet200_1shot.py"]
teacher_per_batch = True
