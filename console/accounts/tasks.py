from django.core.management import call_command

from console.celery import app


@app.task
def prune_sessions() -> None:
    call_command("clearsessions")
