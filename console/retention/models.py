from datetime import datetime

from django.db import models


class Horizon(models.Model):
    """How far the logs have been pruned. It has one row from the first pruning on, and never moves back."""

    before = models.DateTimeField()
    # The setting, as last written to the trail.
    keep_days = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"pruned before {self.before}"


def pruned_before() -> datetime | None:
    return Horizon.objects.values_list("before", flat=True).first()
