"""Batches, and the files that they are made from."""
