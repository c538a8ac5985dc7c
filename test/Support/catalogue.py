"""The functions of examples/catalogue/, what each must compute in NumPy, and inputs for them."""

import dataclasses
import re

import numpy as np
import oracle
import reductions as r
from oracle import CHANNELS_LAST, GROUPS_FIRST, Conv, convert

from tools import ROOT


@dataclasses.dataclass
class Function:
    file: str
    name: str
    text: str
    arguments: dict
    results: list


def read_functions():
    for path in sorted((ROOT / "examples/catalogue").glob("*.mlir")):
        pattern = r"^func.func @(\w+)\((.*?)\)\s+-> (.*?) \{$.*?^\}$"
        for found in re.finditer(pattern, path.read_text(), re.M | re.S):
            arguments = dict(re.findall(r"%(\w+): (?:tensor<)?([\w?]+)", found[2]))
            results = re.findall(r"tensor<(?:[\d?]+x)*(\w+)>", found[3])
            yield Function(path.name, found[1], found[0], arguments, results)


FUNCTIONS = {function.name: function for function in read_functions()}

# What a `?` stands for.
EXTENT = 72
ROWS = [72, 0, 33, 17]
SCALARS = {"alpha": 0.125, "beta": -0.7, "a1": 0.3, "a2": 1.7, "s_in": 0.6, "s_wei": 1.3}


def rounded(values, dtype):
    return convert(values, dtype).astype(np.float64)


def gelu(v):
    return v / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (v + 0.044715 * v**3)))


def relu(v):
    return np.maximum(v, 0)


def swish(v):
    return v / (1 + np.exp(-v))


def heads_first(x):
    return x.swapaxes(1, 2)


def attention(q, k, v, alpha, d=0):
    return heads_first(r.attention(*map(heads_first, (q, k, v)), alpha, d))


def conv(op, rank, layouts=CHANNELS_LAST, groups=2):
    image, stride = {1: ((28,), ()), 2: ((13, 13), (2, 2)), 3: ((3, 5, 5), ())}[rank]
    n, ones = 3 if rank == 1 else 2, (1,) * rank
    return Conv(op, layouts, groups, n, 24, 16, (3,) * rank, image, stride, (), ones, ones)


CONVS = {op: conv(op, 3) for op in oracle.ROLES}
FORWARD = CONVS["conv"]
E4, E5 = "f8E4M3FNUZ", "f8E5M2FNUZ"
POOL3 = r.Windows((6, 9, 9), (2, 3, 3), (2, 2, 2), (0, 1, 1), (0, 1, 1))
POOL2 = r.Windows((15, 15), (3, 3), (2, 2), (1, 1), (1, 1))
# The axes that each kind of normalization takes statistics along.
NORM_AXES = {"layernorm": (1,), "groupnorm": (1, 2, 4), "batchnorm": (0, 1, 2)}
LAYER, GROUP, BATCH = NORM_AXES.values()


def convscale(activation, with_amax):
    def compute(x, w, s_in, s_wei, s_out):
        v = activation(FORWARD(x, w) * s_in * s_wei)
        return (v * s_out, abs(v).max()) if with_amax else v * s_out

    return compute


def scaleadd(dtype):
    def add(s, a, b):
        return rounded(rounded(s * a, dtype) + b, dtype)

    return lambda x0, x1, w0, w1, s: FORWARD(add(s, x0, x1), add(s, w0, w1))


def scaled(b, s):
    return rounded(b * s[..., None, :], "bf16")


def low_bit(dtype):
    return lambda a, q, s, z=0: a @ rounded(r.dequant(q, s, z), dtype).T


def mx(p, t, q, s):
    return r.dequant(p, t) @ r.dequant(q, s).T


def contract(a, b):
    return np.einsum("abkl,cdkl->abcd", a, b)


# The arguments come in the function's order.
EXPECTED = {
    **dict.fromkeys(["gemm", "gemm_scheduled", "gemm_split_k"], lambda a, b: a @ b.T),
    "gemm_fastgelu": lambda a, b: gelu(a @ b.T),
    "gemm_add_fastgelu": lambda a, b, d0: gelu(a @ b.T + d0),
    "gemm_add_add_fastgelu": lambda a, b, d0, d1: gelu(a @ b.T + d0 + d1),
    "gemm_add_multiply": lambda a, b, d0, d1: (a @ b.T + d0) * d1,
    "contraction_scale": lambda a, b, alpha: alpha * contract(a, b),
    "contraction_bilinear": lambda a, b, d, alpha, beta: alpha * contract(a, b) + beta * d,
    "contraction_add": lambda a, b, d: np.einsum("gabk,gcdek->gacbde", a, b) + d,
    "gemm_add_add_layernorm": lambda a, b, d, d0, *p: r.norm(a @ b.T + d + d0, LAYER, *p),
    "gemm_add_relu_add_layernorm": lambda a, b, d0, d1, *p: r.norm(relu(a @ b.T + d0) + d1, 1, *p),
    "layernorm2d": lambda x, *p: (r.norm(x, LAYER, *p), *r.statistics(x, LAYER)),
    "layernorm4d": lambda x, *p: r.norm(x, (1, 2, 3), *p),
    "layernorm_bwd_data": lambda dy, x, *p: r.norm_bwd_data(dy, x, LAYER, *p),
    "layernorm_bwd_gamma_beta": lambda dy, x, *p: r.norm_bwd_weight(dy, x, LAYER, *p, 0),
    "add_layernorm": lambda a, b, *p: r.norm(rounded(a + b, "f16"), LAYER, *p),
    "groupnorm_swish": lambda x, *p: swish(r.norm(x, GROUP, *p)),
    "groupnorm_bwd_data": lambda dy, x, *p: r.norm_bwd_data(dy, x, GROUP, *p),
    "groupnorm_bwd_gamma_beta": lambda dy, x, *p: r.norm_bwd_weight(dy, x, GROUP, *p, BATCH),
    "batchnorm": lambda x, *p: (r.norm(x, BATCH, *p), *r.statistics(x, BATCH)),
    "batchnorm_bwd": lambda dy, x, *p: (
        r.norm_bwd_data(dy, x, BATCH, *p),
        *r.norm_bwd_weight(dy, x, BATCH, *p[:2], BATCH),
    ),
    "batchnorm_infer": lambda x, m, v, gamma, beta: (x - m) / np.sqrt(v + 1e-5) * gamma + beta,
    "softmax4d": lambda x, d, alpha, beta: alpha * r.softmax(x, (2, 3)) + beta * d,
    "mean_nhw": lambda x: x.mean(BATCH),
    "avg_pool3d": POOL3.average,
    "avg_pool3d_bwd": POOL3.average_bwd,
    "max_pool2d": POOL2.max,
    "max_pool2d_bwd": POOL2.max_bwd,
    "image_to_column": lambda x: np.einsum("tnhwgc->gnhwtc", POOL2.unfold(x)).reshape(2, 128, 144),
    "column_to_image": lambda y: POOL2.fold(
        np.einsum("gnhwtc->tnhwgc", y.reshape(2, 2, 8, 8, 9, 16))
    ),
    "transpose3d": lambda x: np.einsum("ncdhw->nchwd", x),
    "nested_layout": lambda x: x.reshape(8, 4, 8, 8).swapaxes(1, 2),
    "attention": attention,
    "attention_bias": lambda q, k, v, d, alpha: attention(q, k, v, alpha, d),
    "attention_causal": lambda q, k, v: r.attention(q, k[:, None], v[:, None], causal=True),
    "conv1d": conv("conv", 1, GROUPS_FIRST),
    "conv2d": conv("conv", 2),
    **dict.fromkeys(["conv3d", "conv3d_fp8"], FORWARD),
    "conv3d_compute_fp8": lambda x, w: FORWARD(rounded(x, E4), rounded(w, E4)),
    "conv2d_bwd_data": conv("conv_bwd_data", 2, GROUPS_FIRST),
    "conv3d_bwd_data": CONVS["conv_bwd_data"],
    "conv3d_bwd_data_ungrouped": conv("conv_bwd_data", 3, "ndhwc,kzyxc,ndhwk", groups=1),
    "conv1d_bwd_weight": conv("conv_bwd_weight", 1, GROUPS_FIRST),
    "conv2d_bwd_weight": conv("conv_bwd_weight", 2, GROUPS_FIRST),
    "conv3d_bwd_weight": CONVS["conv_bwd_weight"],
    **{
        f"conv3d_bwd_{what}_compute_fp8": lambda a, b, op=CONVS[f"conv_bwd_{what}"]: op(
            rounded(a, E5), rounded(b, E4)
        )
        for what in ("data", "weight")
    },
    **{f"{name}_scale": lambda a, b, s, op=op: s * op(a, b) for name, op in CONVS.items()},
    **{
        f"{name}_bilinear": lambda a, b, d, alpha, beta, op=op: alpha * op(a, b) + beta * d
        for name, op in CONVS.items()
    },
    "convscale": convscale(np.positive, False),
    "convscale_relu": convscale(relu, False),
    "convscale_amax": convscale(np.positive, True),
    "convscale_relu_amax": convscale(relu, True),
    "convinvscale": lambda x, w, *scales: FORWARD(x, w) / np.prod(scales),
    "convscale_add": lambda x, w, d, s_in, s_wei, s_out: (FORWARD(x, w) * s_in * s_wei + d) * s_out,
    "conv_scaleadd_ab": scaleadd("f16"),
    "conv_scaleadd_ab_int8": lambda *inputs: rounded(scaleadd("i8")(*inputs), "i8"),
    "conv_scaleadd_scaleadd_relu": lambda x, w, d0, d1, a1, a2: relu(
        a1 * FORWARD(x, w) + a2 * d0 + d1
    ),
    "conv_scaleadd_scaleadd_relu_int8": lambda x, w, d0, d1, a1, a2: np.trunc(
        relu(
            np.float32(a1) * np.float32(rounded(FORWARD(x, w), "i8"))
            + np.float32(a2) * np.float32(d0)
            + np.float32(d1)
        )
    ),
    "grouped_gemm_fastgelu": lambda a, b, sizes: gelu(r.padded_groups(a, b.mT, *sizes.T)),
    "grouped_gemm_bias": lambda a, b, m, d: r.padded_groups(a, b, m) + d[:, None],
    **dict.fromkeys(["grouped_gemm_stacked", "grouped_gemm_stacked_i8"], r.stacked_groups),
    "gemm_i8": lambda a, b, s: a @ scaled(b, s),
    "gemm_i8_bias": lambda a, b, s, d: a @ scaled(b, s) + d,
    "gemm_i8_fastgelu": lambda a, b, s: gelu(a @ scaled(b, s)),
    "gemm_i8_bias_fastgelu": lambda a, b, s, d: gelu(a @ scaled(b, s) + d),
    "gemm_i8_multiply": lambda a, b, s: a @ b * s,
    "grouped_gemm_i8": lambda a, b, m, s: r.padded_groups(a, scaled(b, s), m),
    "grouped_gemm_i8_fastgelu": lambda a, b, m, s: gelu(r.padded_groups(a, scaled(b, s), m)),
    "grouped_gemm_i8_bias_fastgelu": lambda a, b, m, s, d: gelu(
        r.padded_groups(a, scaled(b, s), m) + d[:, None]
    ),
    "grouped_gemm_i8_multiply": lambda a, b, m, s: r.padded_groups(a, b, m) * s[:, None],
    "grouped_gemm_i8_multiply_bias_fastgelu": lambda a, b, m, s, d: gelu(
        r.padded_groups(a, b, m) * s[:, None] + d[:, None]
    ),
    **dict.fromkeys(["gemm_i4", "gemm_ui4"], low_bit("f16")),
    "gemm_f4": low_bit("bf16"),
    **dict.fromkeys(["gemm_mx_fp8", "gemm_mx_fp4"], mx),
}


def make_inputs(rng, function):
    """Random arguments, but for those that only some values make sense for."""
    inputs = {}
    for name, spelling in function.arguments.items():
        *extents, dtype = spelling.replace("?", str(EXTENT)).split("x")
        shape = tuple(map(int, extents))
        values = oracle.random(rng, shape, dtype)
        if not shape:
            values = SCALARS.get(name, values)
        elif name == "sizes":
            values = (
                ROWS if len(shape) == 1 else np.transpose([ROWS, [9, 80, 80, 41], [96, 5, 0, 50]])
            )
            values = np.floor_divide(values, 2) if "?" in function.arguments["a"] else values
        elif name in ("mean", "inverse"):
            axes = NORM_AXES[function.name.partition("_")[0]]
            values = r.statistics(inputs["x"].astype(np.float64), axes)[name == "inverse"]
        elif name == "variance":
            values = abs(values)
        elif name == "positions":
            values = POOL2.max(rng.random((2, 15, 15, 32)))[1]
        elif name == "s" and function.file == "weights_i8.mlir":
            values = values / 128
        elif name == "x" and function.file in ("normalization.mlir", "reduction.mlir"):
            values = 3 * values.astype(np.float64) + 1
        elif name == "q" and function.file == "attention.mlir":
            values = 8 * values
        inputs[name] = np.asarray(values).astype(oracle.dtype_of(dtype))
    return list(inputs.values())


def expected_results(function, inputs):
    results = EXPECTED[function.name](*(x.astype(np.float64) for x in inputs))
    return [np.asarray(x, np.float64) for x in (results if type(results) is tuple else [results])]
