"""Geometry (voxels, curves, neighbours, the plan) and the operations that layers run on it."""
