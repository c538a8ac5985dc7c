"""How compile time and memory grow with the kernels of a file, and with the size of a tensor."""

import os
import subprocess
import tempfile

from host import BUILD
from project import Program, builder


def write_gemms(count: int, size: int) -> str:
    program = Program()
    x = weights = program.argument("f16", (size, size))
    for _ in range(count):
        x = builder.gemm("mk,nk->mn", x, weights, dtype="f16")
    return str(program.result(x))


def write_network(layers: int) -> str:
    """Layers of ten shapes in turn, each with weights of its own, a bias and an activation."""
    widths = [256, 512, 384, 1024, 640, 768, 320, 896, 448, 576]
    program = Program()
    x = program.argument("f16", (512, widths[-1]))
    for layer in range(layers):
        before, width = widths[(layer - 1) % 10], widths[layer % 10]
        x = builder.gemm("mk,nk->mn", x, program.argument("f16", (width, before)))
        x = builder.bias(x, program.argument("f32", (width,)), axes=[1])
        x = builder.convert(builder.activation("relu", x), "f16")
    return str(program.result(x))


def measure(source: str) -> tuple[float, int]:
    """The CPU seconds of both tools, and the larger peak in MB."""
    seconds, peak = 0.0, 0
    with tempfile.NamedTemporaryFile("w") as file:
        print(source, file=file, flush=True)
        for tool, flag in [("ck-opt", "--ck-pipeline"), ("ck-translate", "--mlir-to-hsaco")]:
            process = subprocess.Popen([BUILD / "bin" / tool, flag, file.name, "-o", file.name])
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise SystemExit(f"{tool} failed")
            seconds, peak = seconds + usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss)
    return seconds, peak >> 10


if __name__ == "__main__":
    print("| f16 GEMMs | Of size | CPU s | MB |\n|---|---|---|---|")
    for count, size in [(20, 16), (200, 16), (2000, 16), (1, 4096), (1, 65536), (1, 1048576)]:
        seconds, peak = measure(write_gemms(count, size))
        print(f"| {count:,} | {size:,}^3 | {seconds:.2f} | {peak} |", flush=True)
    print("\n| Layers of 10 shapes | CPU s | MB |\n|---|---|---|")
    for layers in (10, 300):
        seconds, peak = measure(write_network(layers))
        print(f"| {layers} | {seconds:.2f} | {peak} |", flush=True)
