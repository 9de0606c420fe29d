_base_ = ["../_base_/benchmarks/scannet.py", "../_base_/schedules/pretrain.py"]
