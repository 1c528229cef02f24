"""Choosing a specialist for a request."""
