"""The Chinese catalogue, and the tool that keeps it. See docs/translation.md."""
