"""Compiles graphs of PyTorch's ATen ops, for `torch.compile` and `torch.export`."""

from . import layers, pointwise, views

__all__ = ["layers", "pointwise", "views"]
