"""Element types, by their names in MLIR, NumPy and PyTorch."""

from typing import Any

import ml_dtypes
import numpy as np

from ._errors import ArgumentError

# In the order of CKType.
DTYPES: dict[str, np.dtype[Any]] = {
    "f64": np.dtype(np.float64),
    "f32": np.dtype(np.float32),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f8E4M3FNUZ": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "f8E5M2FNUZ": np.dtype(ml_dtypes.float8_e5m2fnuz),
    "f8E4M3FN": np.dtype(ml_dtypes.float8_e4m3fn),
    "f8E5M2": np.dtype(ml_dtypes.float8_e5m2),
    "i1": np.dtype(np.bool_),
    "i8": np.dtype(np.int8),
    "ui8": np.dtype(np.uint8),
    "i16": np.dtype(np.int16),
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
    "index": np.dtype(np.int64),
    "i4": np.dtype(ml_dtypes.int4),
    "ui4": np.dtype(ml_dtypes.uint4),
    "f4E2M1FN": np.dtype(ml_dtypes.float4_e2m1fn),
    "f8E8M0FNU": np.dtype(ml_dtypes.float8_e8m0fnu),
}
BY_CODE = tuple(DTYPES.values())


def type_name(dtype: Any, default: str | None = None) -> str:
    """MLIR's name for a dtype of NumPy or PyTorch. Its own names come first."""
    if dtype is None and default:
        return default
    if isinstance(dtype, str) and dtype in DTYPES:
        return dtype
    text = str(np.dtype(dtype) if isinstance(dtype, type) else dtype).removeprefix("torch.")
    for name, known in DTYPES.items():
        if text == known.name:
            return name
    raise ArgumentError(f"the type {dtype} is not supported")


def is_float(name: str) -> bool:
    return "f" in name


def size_of(name: str) -> int:
    return DTYPES[name].itemsize


def is_unsigned(name: str) -> bool:
    return name.startswith("u")


def bits_of(name: str) -> int:
    return 1 if name == "i1" else 4 if name in ("i4", "ui4", "f4E2M1FN") else 8 * size_of(name)


def real_of(*names: str) -> str:
    """The float type that ops on these compute in."""
    return "f64" if "f64" in names else "f32"
