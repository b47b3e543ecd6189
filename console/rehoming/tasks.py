from celery import shared_task


@shared_task
def keep_rehomings_going() -> None:
    """Hands a rehoming whose worker has died to another."""
