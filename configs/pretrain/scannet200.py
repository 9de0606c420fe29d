_base_ = ["../_base_/benchmarks/scannet200.py", "../_base_/schedules/pretrain.py"]
