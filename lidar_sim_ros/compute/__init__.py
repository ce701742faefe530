"""Kernel compilation, SIMD, threads, the GPU and random numbers."""
