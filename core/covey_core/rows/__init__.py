"""Reads the files that people have into rows of requests, one row at a time."""

from covey_core.rows.files import read_rows
from covey_core.rows.row import BadFile, BatchLimits, Problem, ReadOptions, Row, Rows

__all__ = ["BadFile", "BatchLimits", "Problem", "ReadOptions", "Row", "Rows", "read_rows"]
