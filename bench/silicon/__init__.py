"""Checks and times compiled programs on a GPU, with nothing but the runtime and PyTorch."""
