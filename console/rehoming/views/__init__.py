from django.utils.translation import gettext_lazy as _

STEPS = (_("Map peers"), _("Dry run"), _("Replay"), _("Audit"), _("Switch the agents"))
