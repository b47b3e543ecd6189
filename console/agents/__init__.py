"""Agents and what they report: heartbeats, decisions, verifications and gaps."""
