"""The REST routes, one subject a module."""
