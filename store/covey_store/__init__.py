"""Tables, the task lifecycle, and queries. Functions return typed records, never SQLAlchemy's rows."""
