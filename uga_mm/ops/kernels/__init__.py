"""CPU kernels in Numba, for ``NumbaBackend``.

From the bottom up: ``simd`` (vectors), ``matrix`` (views of memory) and ``product`` (the one matrix
product); on those, a module for each operation; ``launch`` compiles and runs them.
"""
