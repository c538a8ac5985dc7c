"""AITER's prebuilt GEMM and attention kernels, as problems for the simulator."""
