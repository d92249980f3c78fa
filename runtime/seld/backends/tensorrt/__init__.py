"""TensorRT with pycuda. NVIDIA's packages are imported only when a GPU is opened."""
