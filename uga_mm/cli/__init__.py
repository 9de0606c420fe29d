"""The commands. Each module has ``add_arguments`` and ``run``, and imports torch only in ``run``."""
