from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from console.accounts.services import first_admin_path
from console.core import database


class Command(BaseCommand):
    help = "Print the one-time link that creates the first admin. It replaces any earlier link."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.PUBLIC_URL:
            raise CommandError(
                "set PEERWALL_PUBLIC_URL to the console's address, which the link starts with."
            )
        database.migrate()
        path = first_admin_path()
        if path is None:
            raise CommandError(
                "there is an account already. An admin invites the others, "
                "and `peerwall recover NAME` lets a locked-out one in again."
            )
        self.stdout.write(f"{settings.PUBLIC_URL}{path}")
