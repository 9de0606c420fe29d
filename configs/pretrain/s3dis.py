_base_ = ["../_base_/benchmarks/s3dis.py", "../_base_/schedules/pretrain.py"]
