"""The jobs that keep the queues moving."""
