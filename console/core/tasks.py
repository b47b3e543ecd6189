import sqlite3
from contextlib import closing

from celery.signals import after_task_publish
from django.conf import settings
from django.db import close_old_connections

from console.celery import app
from console.core import pulse
from console.core.models import Pulse


@app.task
def take_pulse() -> None:
    pulse.note(Pulse.Process.WORKER)


@after_task_publish.connect(sender=f"{__name__}.take_pulse")
def note_that_beat_sent_it(**details: object) -> None:
    # Beat runs no request or job, so nothing else would replace a connection that has died.
    close_old_connections()
    pulse.note(Pulse.Process.BEAT)


@app.task
def prune_queue() -> None:
    """Celery's SQLite broker hides delivered messages, and never deletes them."""
    if settings.QUEUE_FILE.exists():
        with closing(sqlite3.connect(settings.QUEUE_FILE, timeout=30)) as queue, queue:
            queue.execute("DELETE FROM kombu_message WHERE NOT visible")
