"""RegionPLC (Yang et al., CVPR 2024), the teacher of GFS-VL and UGA."""

from uga_mm.models.teachers.regionplc.teacher import RegionPLCTeacher

__all__ = ["RegionPLCTeacher"]
