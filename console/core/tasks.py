import sqlite3
from contextlib import closing

from django.conf import settings

from console.celery import app


@app.task
def prune_queue() -> None:
    """Celery's SQLite broker hides delivered messages, and never deletes them."""
    if settings.QUEUE_FILE.exists():
        with closing(sqlite3.connect(settings.QUEUE_FILE, timeout=30)) as queue, queue:
            queue.execute("DELETE FROM kombu_message WHERE NOT visible")
