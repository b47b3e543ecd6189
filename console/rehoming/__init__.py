"""Moves each member's own messages out of a contaminated workspace, into their cells in a new one."""
