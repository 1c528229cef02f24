"""Alembic revisions. They describe the past, so they import nothing of Covey's."""
