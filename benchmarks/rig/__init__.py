"""What the benchmarks share: the mock model, the load, and the systems under test."""
