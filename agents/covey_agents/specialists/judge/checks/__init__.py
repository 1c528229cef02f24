"""The checks that need no language model."""
