"""Tables, the task lifecycle, and queries. Every function takes a connection and returns plain values."""
