"""Checks and times programs on a GPU, with the package and PyTorch."""
