from celery import shared_task

from console.rotation import services


@shared_task
def follow_keeper() -> None:
    """Takes in rotations that were made from a terminal, and gives new agents their key files."""
    services.follow_quietly()
