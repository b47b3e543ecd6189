from django.db import models


class Pulse(models.Model):
    """The last sign of life of a process that works in the background."""

    class Process(models.TextChoices):
        WORKER = "worker"
        BEAT = "beat"

    process = models.CharField(max_length=16, choices=Process, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.process} at {self.at}"
