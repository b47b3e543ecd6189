import sys
from typing import Any

from django.core.management import BaseCommand

from console.accounts import trail
from console.core import database


class Command(BaseCommand):
    help = "Check the trail's hash chain. Exits 0 if it is whole, and 1 if not."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        database.migrate()
        found = trail.verify()
        if not found.is_whole:
            self.stdout.write("\n".join(["The trail is broken.", *map(str, found.breaks)]))
            sys.exit(1)
        self.stdout.write(f"{found} Its digest is {found.head.digest}")
