"""What a request asks of its answer: a schema, a length, stop sequences, and values taken from its own text."""
