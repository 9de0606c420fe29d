# The teacher labels each augmented batch, as in GFS-VL's release.
_base_ = ["scannetpp_1shot.py"]
teacher_per_batch = True
optim_wrapper = dict(optimizer=dict(lr=1e-3))  # as reported of UGA's code; not confirmed
