"""Celery pools, the task runner, leases, the sweeper and the limiter."""
