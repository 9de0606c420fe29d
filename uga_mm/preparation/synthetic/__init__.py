"""Generated scans of furnished rooms, for the demo, tests and benchmarks."""

from uga_mm.preparation.synthetic.rooms import create_synthetic, generate_room

__all__ = ["create_synthetic", "generate_room"]
