"""Finds memory that repeats what someone else typed. See docs/text-matching.md."""

from console.boundary.text.records import Repeat, Text
from console.boundary.text.repeats import find_repeats
from console.boundary.text.spans import shared_spans

__all__ = ["Repeat", "Text", "find_repeats", "shared_spans"]
