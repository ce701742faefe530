"""The generator and its encoder, written once over two backends: Numba to run live, torch to learn."""
