Collections:
- Name: GFS-VL
  README: configs/gfs_vl/README.md
  Metadata:
    Architecture:
    - PTv3
  Paper:
    URL: https://arxiv.org/abs/2503.16282
Models:
- Name: gfs_vl_office_1shot
  In Collection: GFS-VL
  Config: configs/gfs_vl/office_1shot.py
  Metadata:
    Training Data: Office (S3DIS Area 6)
- Name: gfs_vl_office_5shot
  In Collection: GFS-VL
  Config: configs/gfs_vl/office_5shot.py
  Metadata:
    Training Data: Office (S3DIS Area 6)
- Name: gfs_vl_s3dis_1shot
  In Collection: GFS-VL
  Config: configs/gfs_vl/s3dis_1shot.py
  Metadata:
    Training Data: S3DIS
- Name: gfs_vl_s3dis_5shot
  In Collection: GFS-VL
  Config: configs/gfs_vl/s3dis_5shot.py
  Metadata:
    Training Data: S3DIS
- Name: gfs_vl_scannet200_1shot
  In Collection: GFS-VL
  Config: configs/gfs_vl/scannet200_1shot.py
  Metadata:
    Training Data: ScanNet200
- Name: gfs_vl_scannet200_5shot
  In Collection: GFS-VL
  Config: configs/gfs_vl/scannet200_5shot.py
  Metadata:
    Training Data: ScanNet200
- Name: gfs_vl_scannet_1shot
  In Collection: GFS-VL
  Config: configs/gfs_vl/scannet_1shot.py
  Metadata:
    Training Data: ScanNet
- Name: gfs_vl_scannet_5shot
  In Collection: GFS-VL
  Config: configs/gfs_vl/scannet_5shot.py
  Metadata:
    Training Data: ScanNet
- Name: gfs_vl_scannetpp_1shot
  In Collection: GFS-VL
  Config: configs/gfs_vl/scannetpp_1shot.py
  Metadata:
    Training Data: ScanNet++
- Name: gfs_vl_scannetpp_5shot
  In Collection: GFS-VL
  Config: configs/gfs_vl/scannetpp_5shot.py
  Metadata:
    Training Data: ScanNet++
- Name: gfs_vl_synthetic_1shot
  In Collection: GFS-VL
  Config: configs/gfs_vl/synthetic_1shot.py
  Metadata:
    Training Data: Synthetic rooms
- Name: gfs_vl_synthetic_5shot
  In Collection: GFS-VL
  Config: configs/gfs_vl/synthetic_5shot.py
  Metadata:
    Training Data: Synthetic rooms
