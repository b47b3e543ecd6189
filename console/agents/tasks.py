from console.agents import heartbeats
from console.celery import app


@app.task
def prune_processes() -> None:
    heartbeats.forget_ended_processes()
