"""Finds the .mlir tests, and the tools that their RUN lines name."""

import os

import lit.formats

config.name = "ck-mlir"
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_format = lit.formats.ShTest(execute_external=False)
config.environment["PATH"] = os.pathsep.join([*config.tool_dirs, config.environment["PATH"]])
for name in ("ASAN_OPTIONS", "LD_PRELOAD"):
    config.environment[name] = os.environ.get(name, "")
config.substitutions.append(("%examples", f"{config.test_source_root}/../examples"))
config.substitutions.append(("%plugin", config.plugin))
