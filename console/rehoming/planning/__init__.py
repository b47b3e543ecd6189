"""Decides what moves and where to. Pure functions, without Django or Honcho."""
