_base_ = ["../gfs_vl/scannet200_1shot.py"]
optim_wrapper = dict(type="UGOptimWrapper")
_base_.label_pipeline.insert(1, dict(type="UBFilterTransform", measure="entropy", quantile=0.1))
