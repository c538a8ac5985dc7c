"""The parts of bench/compare.py, which docs/benchmark.md describes."""
