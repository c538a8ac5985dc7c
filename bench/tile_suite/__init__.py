"""The parts of bench/tile_kernels.py."""
