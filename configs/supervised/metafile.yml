Collections:
- Name: Fully supervised PTv3
  README: configs/supervised/README.md
  Metadata:
    Architecture:
    - PTv3
Models:
- Name: supervised_office
  In Collection: Fully supervised PTv3
  Config: configs/supervised/office.py
  Metadata:
    Training Data: Office (S3DIS Area 6)
- Name: supervised_s3dis
  In Collection: Fully supervised PTv3
  Config: configs/supervised/s3dis.py
  Metadata:
    Training Data: S3DIS
- Name: supervised_scannet
  In Collection: Fully supervised PTv3
  Config: configs/supervised/scannet.py
  Metadata:
    Training Data: ScanNet
- Name: supervised_scannet200
  In Collection: Fully supervised PTv3
  Config: configs/supervised/scannet200.py
  Metadata:
    Training Data: ScanNet200
- Name: supervised_scannetpp
  In Collection: Fully supervised PTv3
  Config: configs/supervised/scannetpp.py
  Metadata:
    Training Data: ScanNet++
- Name: supervised_synthetic
  In Collection: Fully supervised PTv3
  Config: configs/supervised/synthetic.py
  Metadata:
    Training Data: Synthetic rooms
