"""Triton kernels, each with a function that launches it on contiguous tensors.

Counts that change with the batch are never specialized on, so a kernel compiles once for a width.
Loops over such counts are ``while`` loops, as the interpreter's ``range`` takes only constants.
"""
