"""Reading entries that someone may have filled with anything."""

from collections.abc import Iterator, Sequence

from django.db import DataError, OperationalError

from console.accounts.models import TrailEntry

_AT_ONCE = 500


def entries(numbers: Sequence[int]) -> Iterator[TrailEntry]:
    """In the order given. One that cannot be read has only its number, and so fails its check."""
    for start in range(0, len(numbers), _AT_ONCE):
        yield from _read(numbers[start : start + _AT_ONCE])


def _read(numbers: Sequence[int]) -> list[TrailEntry]:
    # SQLite stores anything in any column.
    whole = [number for number in numbers if isinstance(number, int)]
    try:
        found = TrailEntry.objects.in_bulk(whole)
    except (ValueError, OverflowError, DataError, OperationalError) as error:
        # A database that is away is no sign of tampering.
        if isinstance(error, OperationalError) and "Could not decode" not in str(error):
            raise
        if len(whole) == 1:
            return [TrailEntry(number=whole[0])]
        return [entry for number in whole for entry in _read([number])]
    return [found[number] for number in whole if number in found]
