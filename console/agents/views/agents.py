"""The list of agents, one agent's page, and its verification history."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from console.agents.gaps import losses
from console.agents.health import health_of, survey
from console.agents.models import Agent, Verification
from console.core.partials import render_page

RUNS_PER_PAGE = 10


@require_safe
def agent_list(request: HttpRequest) -> HttpResponse:
    context = {
        "healths": survey(Agent.objects.filter(retired_at=None)),
        "retired": Agent.objects.exclude(retired_at=None),
    }
    return render_page(request, "agents/list.html", context)


@require_safe
def agent_detail(request: HttpRequest, pk: int) -> HttpResponse:
    agent = get_object_or_404(Agent, pk=pk)
    context = {
        "agent": agent,
        "health": health_of(agent),
        "latest_runs": [
            (kind, agent.verifications.filter(kind=kind).order_by("pk").last()) for kind in Verification.Kind
        ],
        "losses": losses(agent.gaps.all()),
    }
    return render_page(request, "agents/detail.html", context)


@require_safe
def verifications(request: HttpRequest, pk: int) -> HttpResponse:
    agent = get_object_or_404(Agent, pk=pk)
    histories = []
    for kind in Verification.Kind:
        runs = Paginator(agent.verifications.filter(kind=kind).order_by("-pk"), RUNS_PER_PAGE)
        histories.append((kind, runs.get_page(request.GET.get(kind.value))))
    return render(request, "agents/verifications.html", {"agent": agent, "histories": histories})
