"""The policy's calendar: the monthly patch verification and the quarterly review."""
