"""The commands. Each has ``add_arguments`` and ``run``, and imports torch only in ``run``."""
