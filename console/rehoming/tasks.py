from celery import shared_task

from console.rehoming import work
from console.rehoming.lease import unattended


@shared_task
def carry_on(rehoming_id: int) -> None:
    work.carry_on(rehoming_id)


@shared_task
def keep_rehomings_going() -> None:
    """Hands on those whose worker or message was lost, and those that wait for Honcho to derive."""
    for rehoming_id in unattended().values_list("pk", flat=True):
        carry_on.delay(rehoming_id)
