"""CPU kernels in Numba, for ``NumbaBackend``.

From the bottom up: ``simd`` (vectors), ``matrix`` (views of memory) and ``product`` (the one matrix
product); on those, a module for each operation; ``jit`` compiles and ``launch`` runs them,
and ``memory`` holds their results.
"""
