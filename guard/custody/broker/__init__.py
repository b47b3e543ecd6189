"""The broker holds the Honcho key for the agents, and applies the policy again to all that they send.

A request's way: `app` → `roster` (whose token) → `allowance` → `passage` (whose cell) → the guard's own gate.
"""
