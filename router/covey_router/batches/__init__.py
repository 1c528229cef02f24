"""Batches: reading a file into tasks, and writing the results beside its rows."""
