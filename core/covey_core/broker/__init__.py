"""Celery's configuration, and the publisher."""
