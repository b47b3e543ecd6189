"""Prunes the logs, for an operator who has said how long to keep them."""
