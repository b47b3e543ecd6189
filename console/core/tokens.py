"""Bearer secrets, of which the database keeps only a digest."""

import hashlib
import secrets


def generate(prefix: str) -> str:
    """The prefix says what a stray token is for."""
    return f"{prefix}_{secrets.token_urlsafe(32)}"


def digest(token: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
