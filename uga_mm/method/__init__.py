"""The method's maths, as functions of tensors. docs/method.md gives the equations."""
