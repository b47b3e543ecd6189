"""Inserts for ingest, where `bulk_create` would spend far longer on each value than the database does."""

from collections.abc import Sequence
from typing import Any

from django.db import connection, models


def insert(
    table: type[models.Model], columns: Sequence[str], rows: Sequence[Sequence[Any]], then: str = ""
) -> None:
    """The values must be as the database takes them. `then` ends the statement."""
    names = ", ".join(map(connection.ops.quote_name, columns))
    places = ", ".join(["%s"] * len(columns))
    if rows:
        with connection.cursor() as cursor:
            cursor.executemany(f"INSERT INTO {table._meta.db_table} ({names}) VALUES ({places}) {then}", rows)  # noqa: S608


def add_counts(table: type[models.Model], key: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Each row is a key and a count, which is added to that of the row with this key if there is one."""
    names = ", ".join(map(connection.ops.quote_name, key))
    more = f"ON CONFLICT ({names}) DO UPDATE SET count = {table._meta.db_table}.count + excluded.count"
    insert(table, [*key, "count"], rows, more)
