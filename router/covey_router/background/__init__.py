"""The jobs that run beside the requests."""
