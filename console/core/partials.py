from collections.abc import Mapping
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def render_page(request: HttpRequest, template: str, context: Mapping[str, Any]) -> HttpResponse:
    """The whole page for a browser, and only its `live` partial for htmx."""
    return render(request, f"{template}#live" if "HX-Request" in request.headers else template, context)
