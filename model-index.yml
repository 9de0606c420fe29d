Import:
  - configs/uga/metafile.yml
  - configs/gfs_vl/metafile.yml
  - configs/pretrain/metafile.yml
  - configs/supervised/metafile.yml
