"""Rule 3: what is known about each Honcho key, and which labels are approved. Never a key itself."""
