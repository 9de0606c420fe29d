"""The GPU check: tests and timings of each back end, in one time-limited command."""
