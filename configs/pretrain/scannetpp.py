_base_ = ["../_base_/benchmarks/scannetpp.py", "../_base_/schedules/pretrain.py"]
_base_.train_dataloader.dataset.pipeline[-3] = dict(type="SphereCrop", max_points=204_800)
