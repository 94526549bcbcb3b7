"""A function of one window as a graph: traced from torch code, simplified, and run by NumPy or written as ONNX."""
