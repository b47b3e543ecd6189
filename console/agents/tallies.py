"""Decisions counted by day."""

from collections import Counter
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import transaction
from django.db.models import Count
from django.db.models.functions import TruncDate

from console.agents.models import Agent, Call, Decision, PaidChat, Refusal, Tally


def add(agent: Agent, decisions: list[Decision]) -> None:
    zone = ZoneInfo(agent.tally_zone)
    counts = Counter(
        (d.outcome.value, d.at.astimezone(zone).date(), agent.pk, d.peer, d.trigger, d.granted, d.reason)
        for d in decisions
    )
    earlier = Tally.objects.filter(
        outcome__in={key[0] for key in counts}, day__in={key[1] for key in counts}, agent=agent
    )
    before = {row[:-1]: row[-1] for row in earlier.values_list(*Tally.KEY, "count")}
    Tally.objects.bulk_create(
        (
            Tally(**dict(zip(Tally.KEY, key, strict=True)), count=before.get(key, 0) + count)
            for key, count in counts.items()
        ),
        update_conflicts=True,
        unique_fields=Tally.KEY,
        update_fields=["count"],
    )


def follow_time_zone() -> None:
    for pk in Agent.objects.exclude(tally_zone=settings.TIME_ZONE).values_list("pk", flat=True):
        _count_again(pk, ZoneInfo(settings.TIME_ZONE))


@transaction.atomic
def _count_again(agent_id: int, zone: ZoneInfo) -> None:
    # This takes the agent's lock too, which holds its reports back meanwhile.
    if not Agent.objects.filter(pk=agent_id).exclude(tally_zone=zone.key).update(tally_zone=zone.key):
        return
    Tally.objects.filter(agent=agent_id).delete()
    for table in (Call, PaidChat, Refusal):
        kinds = table.objects.filter(agent=agent_id).values(
            "agent_id", "peer", "trigger", "granted", "reason", day=TruncDate("at", tzinfo=zone)
        )
        rows = (Tally(outcome=table.outcome, **kind) for kind in kinds.annotate(count=Count("pk")))
        Tally.objects.bulk_create(rows, batch_size=500)
