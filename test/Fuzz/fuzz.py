"""Fuzzes our parsers. A corpus grows in the build folder from run to run."""

import argparse
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from tools import BUILD, ROOT, execute

FOLDER = BUILD / "test/Fuzz"


def compiled(example, target, *options):
    lowered = execute(BUILD / "bin/ck-opt", f"--ck-pipeline=target={target}", ROOT / example)
    return execute(BUILD / "bin/ck-translate", *options, input=lowered.stdout).stdout


def code_objects():
    for target in ("gfx942", "gfx1100"):
        yield compiled("test/Inputs/code-objects/small.mlir", target, "--mlir-to-hsaco")
    yield b'// ck.plan: {"version": 1, "target": "sm_80", "functions": []}\n'


def layouts():
    yield from (b"gemm bmk,bnk->bmn", b"map mn,n->mn", b"conv nhwgc,gkyxc->nhwgk")
    yield from (b"conv_bwd_data nwk,kxc->nwc", b"conv_bwd_weight ndhwk,ndhwc->kzyxc")


def arrays():
    for version in (1, 2, 3):
        for shape, dtype in [((), "f8"), ((2, 3), ">i4"), ((0, 2), "V2"), ((2, 1, 2), "u1")]:
            stream = io.BytesIO()
            np.lib.format.write_array(stream, np.zeros(shape, dtype, "F"), (version, 0))
            yield stream.getvalue()


def plans():
    yield re.search(rb"```json\n(.*?)```", (ROOT / "docs/launch-plan.md").read_bytes(), re.S)[1]
    for example in ("test/Inputs/code-objects/small.mlir", "examples/gated.mlir"):
        text = compiled(example, "sm_90a", "--mlir-to-ptx").splitlines()[0]
        yield text.removeprefix(b"// ck.plan: ")


def problems():
    for table in sorted((ROOT / "workloads").glob("[cmr]*/*.csv")):
        yield b"\n".join(table.read_bytes().splitlines()[:2])
    yield b"ckProfiler gemm_splitk 1 1 1 1 0 1 64 64 64 -1 -1 -1 all\n"
    yield b"batched_gemm 1 0 1 1 0 1 8 8 8 8 8 8 -1 64 64 2"
    yield b"grouped_conv_bwd_weight 1 2 1 1 0 1 2 1 2 8 8 3 3 9 9 1 1 1 1 1 1 1 1 -1"
    yield b"MIOpen(HIP): ./bin/MIOpenDriver convfp16 -n 2 -c 8 -m trans -u 2 -Y 1 \\\n -I NHWC"
    yield b"conv --spatial_dim 3 --pad_mode same -g 1 -F 1 -b 1"
    yield b"gemm_universal 8 1 1 1 0 1 64 64 64 -1 -1 -1 0 1 10 512 2>&1 | tee log; conv"
    yield b"pool --input 2x8x9x9,648x1x72x8 -y 2 -z same -m avg && pool -W 1x2x3x4x5,NDHWC"
    yield b"CBAInfer -F 0 -M 1 -m 6 -A 2 -B 0.5 -G 3\ngemmfp16 -C 1 -u 1 -b 2 -A 2 -B -1"
    for log in sorted((ROOT / "test/Inputs/profiler").glob("*")):
        yield from log.read_bytes().splitlines()


def programs():
    folders = "examples", "test/Dialect/CK", "test/Dialect/Tile"
    for path in sorted(path for folder in folders for path in (ROOT / folder).rglob("*.mlir")):
        text = re.sub(rb"//.*", b"", path.read_bytes())
        for part in re.split(rb"(?m)^(?=func\.func)", text):
            if len(part) < 4096:
                yield re.sub(rb"\s+", b" ", part)


def inputs():
    yield b"i5x3\ni1.5\nitrue\ni-0x7f\nirandom"
    yield b"i%x=2x3\nishift=+3\niarg4=1e-3\nsx=4,1\nsresult0=1,2\no0=3"


def databases():
    database = json.loads((ROOT / "test/Inputs/tuning/version-1.json").read_text())
    yield json.dumps(database).encode()
    for entry in database["entries"]:
        yield json.dumps(database | {"entries": [entry | {"product": "p"}]}).encode()


SEEDS = {
    "code-object": code_objects,
    "inputs": inputs,
    "layout": layouts,
    "npy": arrays,
    "plan": plans,
    "profiler": problems,
    "program": programs,
    "tuning": databases,
}
NAMES = [*SEEDS, "onnx"]


def fuzz(name, *options, folder=FOLDER):
    """Returns the fuzzer's exit status. An input that fails is left in `folder`."""
    corpus = Path(folder) / f"{name}-corpus"
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(SEEDS[name]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    command = [FOLDER / f"fuzz-{name}", corpus, f"-artifact_prefix={folder}/{name}-", *options]
    # LLVM's allocators poison memory in their headers, but its libraries never undo that.
    environment = os.environ | {"ASAN_OPTIONS": "allow_user_poisoning=0"}
    return subprocess.call([*command, "-timeout=20", "-print_final_stats=1"], env=environment)


def fuzz_for(name, seconds):
    if name in SEEDS:
        return fuzz(name, f"-max_total_time={seconds}")
    import onnx_models

    return onnx_models.fuzz(FOLDER, seconds=seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="for each; by default 600")
    parser.add_argument("--only", choices=NAMES, action="append")
    arguments = parser.parse_args()
    sys.exit(any(fuzz_for(name, arguments.seconds) for name in arguments.only or NAMES))
