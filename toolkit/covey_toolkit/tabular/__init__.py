"""Reads the files that people have into rows of requests, one row at a time."""

from covey_core.api.batches import ReadOptions
from covey_toolkit.tabular.files import read_rows
from covey_toolkit.tabular.row import BadFile, BatchLimits, Problem, Row, Rows

__all__ = ["BadFile", "BatchLimits", "Problem", "ReadOptions", "Row", "Rows", "read_rows"]
