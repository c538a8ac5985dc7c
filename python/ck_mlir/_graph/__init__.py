"""NumPy's view of tensors, on the builder. The PyTorch and ONNX front ends share it."""
