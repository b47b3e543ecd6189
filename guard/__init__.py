"""Use Honcho's memory without one member's memory reaching another.

The names in `__all__` are the public surface. Every submodule is private.
"""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from guard.api import Guard
    from guard.identity import Chat, Sender
    from guard.levels import Trigger
    from guard.refusal import Refused

__all__ = ["Chat", "Guard", "Refused", "Sender", "Trigger"]

_HOMES = {"Chat": "identity", "Guard": "api", "Refused": "refusal", "Sender": "identity", "Trigger": "levels"}


# Lazy, because the patch imports this package from inside `import httpx` and `import honcho`.
def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'guard' has no attribute {name!r}")
    return getattr(import_module(f"guard.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
