"""Whether scheduled work is being done. Beat sends a job each minute, and both ends note the time."""

from datetime import timedelta

from django.utils import timezone

from console.core.models import Pulse

PATIENCE = timedelta(minutes=3)


def note(*processes: Pulse.Process) -> None:
    for process in processes:
        Pulse.objects.update_or_create(process=process, defaults={"at": timezone.now()})


def alive() -> set[str]:
    now = timezone.now()
    # The upper bound matters after the console's own clock has been set back.
    recent = Pulse.objects.filter(at__range=(now - PATIENCE, now + PATIENCE))
    return set(recent.values_list("process", flat=True))


def stopped() -> Pulse.Process | None:
    """Beat comes first, since without it the worker has nothing to answer."""
    running = alive()
    return next((each for each in (Pulse.Process.BEAT, Pulse.Process.WORKER) if each not in running), None)
