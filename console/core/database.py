"""Taking turns at the database: to migrate it, for any command that may be the first, and to report."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor


def migrate() -> None:
    with (settings.DATA_DIR / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0, interactive=False)
        except DatabaseError as error:
            name = connection.settings_dict["NAME"]
            raise CommandError(f"cannot use the database {name}: {error}") from error


@contextmanager
def writers_turn() -> Iterator[None]:
    """A queue for the agents' reports. SQLite has its writers poll, and one may lose for many seconds."""
    if connection.vendor != "sqlite":
        yield
        return
    with (settings.DATA_DIR / "reports.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
