"""The label check: reading Honcho's key table, and comparing it with what was approved."""
