"""Honcho's error answers."""

from typing import Any


class ApiError(Exception):
    """Becomes `{"detail": ...}`. The detail is a sentence, or a list for a validation error."""

    def __init__(self, status: int, detail: str | list[dict[str, Any]]) -> None:
        super().__init__(status, detail)
        self.status = status
        self.detail = detail
