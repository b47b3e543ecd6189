"""Turns a batch of reports into rows: each event once, and each loss as a gap."""
