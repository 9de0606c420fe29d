"""Reading and writing scenes, checkpoints and caches."""
