"""Times a build of the ready-made library for one target and all types, and gives its size.

python bench/library.py [gfx942]
"""

import argparse
import os
import tempfile
from pathlib import Path

from host import BUILD, ROOT, measure, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", default="gfx942")
    target = parser.parse_args().target
    with tempfile.TemporaryDirectory() as folder:
        prefix, build = Path(folder) / "prefix", Path(folder) / "build"
        for component in ("runtime", "tools", "bundle"):
            run("cmake", "--install", BUILD, "--prefix", prefix, "--component", component)
        options = f"-DCMAKE_PREFIX_PATH={prefix}", f"-DGPU_TARGETS={target}"
        release = "-DCMAKE_BUILD_TYPE=Release"
        run("cmake", "-GNinja", "-S", ROOT / "library", "-B", build, release, *options)
        wall, cpu = measure("ninja", "-C", build, f"-j{os.cpu_count()}", "install")
        size = sum(file.stat().st_size for file in prefix.glob("lib/libck_mlir_*.a"))
        count = len(list(build.glob("instances/*.hsaco")))
    print(f"{count} instances for {target}: {size / 1e6:.1f} MB")
    print(f"{wall / 60:.1f} min on {os.cpu_count()} cores, {cpu / 60:.1f} CPU min")


if __name__ == "__main__":
    main()
