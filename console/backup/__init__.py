"""A copy of the console's data that any later release can open, on either database."""
