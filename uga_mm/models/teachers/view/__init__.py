"""A teacher that looks at rendered views of a scan. docs/view-teacher.md explains it."""

from uga_mm.models.teachers.view.teacher import ViewTeacher

__all__ = ["ViewTeacher"]
