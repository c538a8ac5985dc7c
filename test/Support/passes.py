"""ck-opt's passes, and what counts as their refusing a program."""

import functools
import re

from tools import BUILD, execute


def opt(*flags, source=b"", status=0, **options):
    return execute(BUILD / "bin/ck-opt", *flags, input=source, status=status, **options)


@functools.cache
def list_passes():
    return re.findall(r"^ {6}--((?:ck|convert)-\S+)", opt("--help").out, re.M)


@functools.cache
def list_pipeline(target):
    text = opt(f"--ck-pipeline=target={target}", "--dump-pass-pipeline").err
    steps = re.findall(r"^ +([a-z0-9-]+)(?:\{(.*)\})?,?$", text, re.M)
    return [f"--{name}={options}" if options else f"--{name}" for name, options in steps]


def is_refused(done):
    """A tool either succeeds, or gives an error with a location."""
    assert done.returncode == 0 or (
        done.returncode == 1 and re.search(r"^<stdin>:\d+:\d+: error: ", done.err, re.M)
    ), f"{done.args[1:]} ended with {done.returncode}:\n{done.err[:1500]}"
    return done.returncode == 1
