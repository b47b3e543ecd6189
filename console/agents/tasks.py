from console.agents import heartbeats, tallies
from console.celery import app


@app.task
def prune_processes() -> None:
    heartbeats.forget_ended_processes()


@app.task
def follow_time_zone() -> None:
    tallies.follow_time_zone()
