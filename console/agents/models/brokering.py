"""Agents that reach Honcho through a broker."""

from django.db import models

from console.agents.models.agents import Agent


class BrokerToken(models.Model):
    """What an agent has in place of a Honcho key. Revoking it deletes the row."""

    agent = models.OneToOneField(Agent, models.CASCADE, related_name="broker_token")
    digest = models.CharField(max_length=64, unique=True)
    issued_at = models.DateTimeField()
    # The one broker that takes it, and so its workspace. Null if none was enrolled yet: the first takes it.
    broker = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+")
    # As `platform:id`. Empty for every sender.
    senders = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"broker token of {self.agent}"


class UnpairedCall(models.Model):
    """A call that the guard or the broker has reported, and the other has not yet."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="unpaired_calls", db_index=False)
    call = models.CharField(max_length=32)
    is_from_broker = models.BooleanField()
    arrived_at = models.DateTimeField(db_index=True)
    # The guard has had its time, and an incident counts this call.
    is_overdue = models.BooleanField(default=False)

    class Meta:
        indexes = (models.Index(fields=("agent", "call"), name="unpaired_by_call"),)

    def __str__(self) -> str:
        return f"unpaired call {self.call}"
