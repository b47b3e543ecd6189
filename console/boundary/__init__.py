"""The audit of whether each peer knows only its own conversations."""
