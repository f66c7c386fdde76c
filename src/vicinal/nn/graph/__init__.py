"""Fixed-point and layered graph neural networks."""
