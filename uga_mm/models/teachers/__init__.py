"""Frozen models that propose novel labels; ``uga_mm.method.teacher`` has their interface."""

from uga_mm.models.teachers.prototype import PrototypeTeacher

__all__ = ["PrototypeTeacher"]
