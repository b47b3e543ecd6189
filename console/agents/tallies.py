"""Decisions counted by day."""

from collections import Counter

from django.utils import timezone

from console.agents.models import Agent, Decision, Tally


def add(agent: Agent, decisions: list[Decision]) -> None:
    zone = timezone.get_default_timezone()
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
