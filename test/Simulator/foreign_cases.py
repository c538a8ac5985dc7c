"""Runs a case of the foreign kernels' manifest, and checks it against NumPy."""

from ctypes import c_float, c_int32, c_void_p

import ml_dtypes
import numpy as np
from hipsim import READ_ONLY, WRITE_FIRST, Buffer, aligned

SENTINEL = 0xA5


def random_values(rng, fill, shape):
    if fill["kind"] == "uniform":
        return rng.uniform(fill["low"], fill["high"], shape)
    integers = rng.integers(fill["low"], fill["high"], shape, endpoint=True)
    return 2.0**integers if fill["kind"] == "powers_of_two" else integers * float(fill["step"])


class Tensor:
    """A strided tensor in memory whose gaps hold a sentinel."""

    def __init__(self, rng, spec):
        dtype = np.dtype(getattr(ml_dtypes, spec["dtype"], spec["dtype"]))
        per_byte = 2 if spec["dtype"] == "float4_e2m1fn" else 1
        self.memory = aligned(np.full(spec["bytes"] * per_byte, SENTINEL, np.uint8))
        strides = [stride * dtype.itemsize for stride in spec["strides"]]
        self.view = np.ndarray(spec["shape"], dtype, self.memory, strides=strides)
        if spec["fill"]:
            self.view[...] = random_values(rng, spec["fill"], spec["shape"]).astype(dtype)
        self.initial = self.view.astype(np.float64)
        if per_byte == 2:
            self.memory = aligned(self.memory[::2] | self.memory[1::2] << 4)
        access = {"input": READ_ONLY, "output": WRITE_FIRST, "inout": 0}[spec["role"]]
        self.buffer = Buffer(self.memory, access)


def gemm(operation, v):
    product = v["a"] @ v["b"]
    if operation["accumulate"]:
        return product + v["c"]
    if operation["epilogue"] == "none":
        return product
    if operation["epilogue"] == "requant":
        scaled = np.maximum(product + v["bias"], 0) * v["scale"]
        return np.minimum(np.floor(scaled + 0.5) + v["zero_point"], 127)
    t = v["alpha"] * product + v["bias"]
    return np.tanh(t) if operation["epilogue"] == "tanh" else t / (1 + np.exp(-t))


def gemm_mx(operation, v):
    return (v["a"] * v["a_scale"].repeat(32, 1)) @ (v["b"] * v["b_scale"].repeat(32, 1).T)


def conv2d_nhwc(operation, v):
    pad, stride, dilation = (operation[key] for key in ("padding", "stride", "dilation"))
    image = np.pad(v["x"], [(0, 0), (pad, pad), (pad, pad), (0, 0)])
    return sum(
        image[:, r * dilation :: stride, s * dilation :: stride][:, : v["out_h"], : v["out_w"]]
        @ v["w"][:, r, s].T
        for r, s in np.ndindex(v["w"].shape[1:3])
    )


def softmax_rows(operation, v):
    return np.exp(v["x"]) / np.exp(v["x"]).sum(1, keepdims=True)


OPERATIONS = {
    function.__name__: function for function in (gemm, gemm_mx, conv2d_nhwc, softmax_rows)
}


def launch(sim, case, code=None, **options):
    """Runs the case on seeded data, and returns the outcome and the tensors."""
    rng = np.random.default_rng(0)
    tensors = {name: Tensor(rng, spec) for name, spec in case["tensors"].items()}
    scalars = {"int32": c_int32, "float32": c_float, "null_pointer": c_void_p}
    arguments = [
        tensors[a["name"]].buffer if a["kind"] == "tensor" else scalars[a["kind"]](a.get("value"))
        for a in case["arguments"]
    ]
    shape = {
        "grid": case["grid"],
        "block": case["workgroup_size"],
        "lds": case["dynamic_lds_bytes"],
    }
    outcome = sim.run(
        case["target"], code or case["code"], arguments, name=case["symbol"], **shape | options
    )
    return outcome, tensors


def verify(case, tensors):
    values = {a["name"]: a.get("value") for a in case["arguments"]}
    values |= {name: tensor.initial for name, tensor in tensors.items()}
    expected = OPERATIONS[case["operation"]["kind"]](case["operation"], values)
    (result,) = (tensors[n] for n, spec in case["tensors"].items() if spec["role"] != "input")
    np.testing.assert_allclose(
        result.view.astype(np.float64), expected, **case["tolerance"], err_msg=case["file"]
    )
    gaps = result.memory.copy()
    shape, strides = result.view.shape, result.view.strides
    np.ndarray((*shape, result.view.itemsize), np.uint8, gaps, strides=(*strides, 1)).fill(SENTINEL)
    assert (gaps == SENTINEL).all(), case["file"]
