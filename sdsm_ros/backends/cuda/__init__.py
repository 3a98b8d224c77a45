"""The CUDA back end: CuPy launches the kernels in the .cu files."""
