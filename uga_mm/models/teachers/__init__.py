"""Frozen models that propose novel labels; ``uga_mm.method.teacher`` has their interface."""

from uga_mm.models.teachers.prototype import PrototypeTeacher
from uga_mm.models.teachers.regionplc import RegionPLCTeacher
from uga_mm.models.teachers.view import ViewTeacher

__all__ = ["PrototypeTeacher", "RegionPLCTeacher", "ViewTeacher"]
