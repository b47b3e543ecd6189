import logging

from celery import shared_task

from console.reviews import bypasses, refusals, watching

logger = logging.getLogger(__name__)

LOOKS = (
    watching.look_at_heartbeats,
    watching.look_at_patches,
    watching.look_at_labels,
    watching.look_at_trail,
    bypasses.look_for_unreported_calls,
    refusals.settle_past_budgets,
)


@shared_task
def look_for_incidents() -> None:
    for look in LOOKS:
        try:
            look()
        except Exception:
            # One that fails must not blind the others.
            logger.exception("%s failed", look.__name__)
