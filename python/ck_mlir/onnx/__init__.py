"""Compiles ONNX models. See docs/onnx.md."""

from . import _elementwise, _layers, _movement, _quantization, _resize, backend  # noqa: F401
from ._importer import compile, translate

__all__ = ["backend", "compile", "translate"]
