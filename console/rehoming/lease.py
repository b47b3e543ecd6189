"""One worker's hold on a rehoming. It is renewed before each write, so two workers never both write."""

import time
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from console.rehoming.models import Rehoming

State = Rehoming.State
# Longer than a write's time-out, so that a dead worker's last batch has landed before another looks.
STALE_AFTER = timedelta(minutes=3)
_RENEW_EVERY_SECONDS = 0.5


class Lost(Exception):
    """The operator has cancelled, or another worker has taken over."""


def unattended() -> QuerySet[Rehoming]:
    """Those that wait for a worker, or whose worker has died."""
    silent = Rehoming.objects.filter(state__in=Rehoming.ACTIVE, alive_at__lt=timezone.now() - STALE_AFTER)
    return silent | Rehoming.objects.filter(state=State.QUEUED)


class Lease:
    def __init__(self, rehoming: Rehoming) -> None:
        self.rehoming = rehoming
        self._row = Rehoming.objects.filter(pk=rehoming.pk, attempt=rehoming.attempt)
        self._progress: dict[str, Any] = {}
        self._renewed_at = float("-inf")

    @classmethod
    @transaction.atomic
    def take(cls, rehoming_id: int) -> "Lease | None":
        rehoming = unattended().select_for_update().filter(pk=rehoming_id).first()
        if rehoming is None:
            return None
        rehoming.workers_lost += rehoming.state == State.RUNNING
        rehoming.state = State.CANCELLED if rehoming.state == State.CANCELLING else State.RUNNING
        rehoming.attempt += 1
        rehoming.alive_at = timezone.now()
        rehoming.save()
        return cls(rehoming) if rehoming.state == State.RUNNING else None

    def note(self, stage: str, done: int, total: int) -> None:
        """Shown from the next renewal on."""
        self._progress = {"stage": stage, "done": done, "total": total}

    def renew(self) -> None:
        if time.monotonic() - self._renewed_at >= _RENEW_EVERY_SECONDS:
            self.save()

    def save(self, **fields: Any) -> None:
        self._renewed_at = time.monotonic()
        changes = self._progress | fields | {"alive_at": timezone.now()}
        if not self._row.filter(state=State.RUNNING).update(**changes):
            raise Lost

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, _RENEW_EVERY_SECONDS))
            # Also after a cancellation: the wait is for a write that may still land.
            self._row.update(alive_at=timezone.now())

    def release(self) -> None:
        self._row.filter(state=State.CANCELLING).update(state=State.CANCELLED, **self._progress)
