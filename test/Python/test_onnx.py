"""ONNX models, beside ONNX Runtime."""

import os
import re
import subprocess
import sys

import ck_mlir as ck
import numpy as np
import pytest

from tools import BUILD, ROOT

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]

HEADER = '<ir_version: 10, opset_import: ["": 21]>'
LAYER = """layer (float[batch, 24] x) => (float[batch, 16] y) {
  product = MatMul(x, w)
  y = Softmax(product)
}"""


@pytest.fixture
def onnx():
    import ck_mlir.onnx  # noqa: F401
    import onnx

    return onnx


def run_reference(path, *inputs):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Its own integer kernels saturate on some processors.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    return session.run(None, {x.name: y for x, y in zip(session.get_inputs(), inputs, strict=True)})


def run_command(*arguments):
    command = [sys.executable, "-c", "from ck_mlir.onnx._command import main; main()", *arguments]
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_the_command_takes_dynamic_axes_and_external_weights(onnx, tmp_path):
    rng, model = np.random.default_rng(0), onnx.parser.parse_model(HEADER + LAYER)
    weights = rng.standard_normal((24, 16), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, path := tmp_path / "layer.onnx", save_as_external_data=True, size_threshold=0)
    assert run_command(path, "-o", tmp_path / "layer.hsaco").stderr == ""
    main = ck.load(tmp_path / "layer.hsaco").main
    for batch in (1, 37):
        x = rng.standard_normal((batch, 24), np.float32)
        np.testing.assert_allclose(main(x), run_reference(path, x)[0], atol=1e-5)


@pytest.mark.parametrize("content", [b"", b"no model", None])
def test_the_command_names_a_bad_file(tmp_path, content):
    path = tmp_path / "bad.onnx"
    if content is not None:
        path.write_bytes(content)
    done = run_command(path, "-o", tmp_path / "bad.hsaco")
    assert done.returncode == 1
    assert done.stderr.startswith("ck-onnx: error: ")
    assert not (tmp_path / "bad.hsaco").exists()


def test_an_op_that_we_lack_is_an_error_that_names_the_node(onnx):
    model = onnx.parser.parse_model(HEADER + "f (float[3, 3] x) => (float y) { [det] y = Det(x) }")
    with pytest.raises(ck.CompileError, match=r"det.*Det is not supported"):
        ck.onnx.compile(model)


def test_the_manual_counts_the_ops_that_pass_their_node_tests():
    command = [sys.executable, ROOT / "test/Support/onnx_nodes.py"]
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    count = len(lines[-1].partition("{")[0].split())
    assert re.search(rf"^{count} ops pass", (ROOT / "docs/onnx.md").read_text(), re.M)


def export(name, folder):
    import networks
    import torch

    model, inputs = networks.build(name, is_small=True)
    if name == "llama":
        # Without a mask it looks for packed sequences, with an op that the exporter lacks.
        inputs = [*inputs, torch.ones_like(inputs[0])]
    torch.onnx.export(model, tuple(inputs), path := folder / "model.onnx", dynamo=False)
    return path, [x.numpy() for x in inputs]


@pytest.mark.parametrize(
    "name", ["resnet50", "convnext", "efficientnet", "vit", "bert", "llama", "unet"]
)
def test_a_network(onnx, tmp_path, name):
    path, inputs = export(name, tmp_path)
    [wanted] = run_reference(path, *inputs)
    got = ck.onnx.compile(path).main(*inputs)
    np.testing.assert_allclose(got, wanted, rtol=0, atol=2e-4 * abs(wanted).max())


def test_a_published_model_with_dynamic_axes(onnx):
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    rng, main = np.random.default_rng(0), ck.onnx.compile(path).main
    for shape in [(1, 5), (2, 9)]:
        ids, mask = rng.integers(1000, 30000, shape), np.ones(shape, np.int64)
        mask[-1, -2:] = 0
        inputs = ids, mask, rng.integers(0, 2, shape)
        np.testing.assert_allclose(main(*inputs), run_reference(path, *inputs)[0], atol=1e-4)


def test_each_layer_of_a_quantized_resnet(onnx, tmp_path):
    from onnxruntime import quantization

    path, [x] = export("resnet50", tmp_path)

    class Batches(quantization.CalibrationDataReader):
        batches = iter([{onnx.load(path).graph.input[0].name: x}])

        def get_next(self):
            return next(self.batches, None)

    quantization.quantize_static(path, path := tmp_path / "qdq.onnx", Batches(), per_channel=True)
    ck.take_counters()
    ck.onnx.compile(path).main(x)
    # 54 products, 2 pools and the input's quantization.
    assert len(ck.take_counters()) == 57

    # Random weights amplify one rounding, so each layer reads the reference's values.
    graph = (model := onnx.load(path)).graph
    names = [node.output[0] for node in graph.node if node.op_type == "QuantizeLinear"]
    del graph.output[:]
    graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    wanted = run_reference(model.SerializeToString(), x)
    for name, y in zip(names, wanted, strict=True):
        graph.input.append(
            onnx.helper.make_tensor_value_info(f"{name}'", onnx.TensorProto.INT8, y.shape)
        )
    for node in graph.node:
        node.input[:] = [f"{name}'" if name in names else name for name in node.input]
    for got, y in zip(ck.onnx.compile(model).main(x, *wanted), wanted, strict=True):
        assert abs(got.astype(int) - y).max() <= 1
        assert (got != y).mean() < 0.002


@pytest.mark.parametrize(("outputs", "is_folded"), [("y", True), ("y, float[2, 6, 3, 3] c", False)])
def test_batch_normalization_moves_into_the_weights(onnx, rng, outputs, is_folded):
    model = onnx.parser.parse_model(f"""{HEADER}
    layer (float[2, 4, 5, 5] x) => (float[2, 6, 3, 3] {outputs}) {{
      c = Conv<group = 2>(x, w, b)
      y = BatchNormalization<epsilon = 0.1>(c, gamma, beta, mean, variance)
    }}""")
    for name in ("w", "b", "gamma", "beta", "mean", "variance"):
        content = rng.uniform(0.5, 2, (6, 2, 3, 3) if name == "w" else 6).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(content, name))
    x = rng.standard_normal((2, 4, 5, 5), np.float32)
    wanted = run_reference(model.SerializeToString(), x)
    for strict in (False, True):
        module = ck.onnx.compile(model, strict=strict)
        np.testing.assert_allclose(np.squeeze(module.main(x)), np.squeeze(wanted), atol=2e-5)
        assert ("rsqrt" in module.compilation.source) == (strict or not is_folded)


def test_strict_keeps_a_quantized_product_in_floats(onnx):
    model = onnx.parser.parse_model(f"""{HEADER}
    layer (int8[8, 8] x, float scale) => (float[8, 8] y) {{
      real = DequantizeLinear(x, scale)
      y = MatMul(real, real)
    }}""")
    for strict, sums in ((False, "i32"), (True, "f32")):
        assert re.search(
            rf"ck.gemm .*-> tensor<8x8x{sums}>", ck.onnx.translate(model, strict=strict)
        )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("{ [c] y = Conv(x, x, x, x) }", r"Conv node 'c'.*not supported"),
        ("{ [c] y = Conv<strides = [1, 1, 1]>(x, x) }", r"Conv node 'c'.*strides"),
        ("{ [t] y = Transpose<perm = [0, 1, 2, 7]>(x) }", r"Transpose node 't'.*perm"),
        ('{ y = Constant<value_string = "text">() }', "string is not supported"),
        ("{ z = Relu(x) }", "no node gives the output 'y'"),
    ],
)
def test_a_model_that_breaks_onnxs_rules_is_an_error_with_the_cause(onnx, body, cause):
    model = onnx.parser.parse_model(HEADER + "f (float[1, 1, 3, 3] x) => (float y) " + body)
    with pytest.raises(ck.CompileError, match=cause):
        ck.onnx.compile(model)


def test_a_node_on_which_onnxs_own_checker_fails_is_named(onnx):
    model = onnx.parser.parse_model(
        """<ir_version: 13, opset_import: ["": 26]>
        f () => (int64[1] y) <double[1] x = {1.0}> { [c] y = BitCast<to = 0>(x) }"""
    )
    with pytest.raises(ck.CompileError, match=r"BitCast node 'c'.*Invalid tensor data type 0"):
        ck.onnx.compile(model)


def test_an_output_whose_dequantization_is_malformed_is_named(onnx):
    model = onnx.parser.parse_model(
        HEADER
        + """f (int8[4, 4] x, float[4] scale) => (float[4, 4] y) {
          y = DequantizeLinear<axis = 0.0>(x, scale)
        }"""
    )
    with pytest.raises(ck.CompileError, match="the output 'y'"):
        ck.onnx.compile(model)


def test_the_least_of_three_dynamic_sizes(onnx):
    model = onnx.parser.parse_model(
        HEADER
        + """f (float[a] x, float[b] y, float[c] z) => (int64[1] least) {
          m = Shape(x) n = Shape(y) k = Shape(z) least = Min(m, n, k)
        }"""
    )
    inputs = (np.zeros(size, np.float32) for size in (5, 7, 3))
    assert ck.onnx.compile(model).main(*inputs).tolist() == [3]
