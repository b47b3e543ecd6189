"""Fixtures that run a real console."""
