from celery import shared_task

from console.duties import chasing


@shared_task
def keep_calendar() -> None:
    chasing.chase()
