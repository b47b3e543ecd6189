from console.celery import app
from console.retention import pruning


@app.task
def prune_logs() -> None:
    pruning.prune()
