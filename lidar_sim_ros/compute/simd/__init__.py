"""What fast kernels are written with: eight-wide lanes, raw pointers and tuple vectors."""
