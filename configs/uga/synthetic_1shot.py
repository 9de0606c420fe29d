_base_ = ["../gfs_vl/synthetic_1shot.py"]
optim_wrapper = dict(type="UGOptimWrapper", basis_batches=24)
_base_.label_pipeline.insert(1, dict(type="UBFilterTransform", measure="entropy", quantile=0.1))
