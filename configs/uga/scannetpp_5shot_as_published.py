# The budget is as reported of UGA's code; it is not confirmed.
_base_ = ["scannetpp_1shot_as_published.py"]
support = dict(shots=5)
train_dataloader = dict(batch_size=64)
train_cfg = dict(max_epochs=40, val_interval=40)
auto_scale_lr = dict(base_batch_size=64)
