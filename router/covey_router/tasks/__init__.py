"""What can be done with a task, by any way in. Nothing here knows FastAPI."""
