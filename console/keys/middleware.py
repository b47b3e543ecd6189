import logging

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from console.core.encryption import MasterKeyError

logger = logging.getLogger(__name__)


class ExplainMasterKeyMiddleware(MiddlewareMixin):
    """Any page that touches an encrypted field names the cause, in place of a bare 500."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, MasterKeyError):
            return None
        logger.error("%s", error)
        return render(request, "keys/locked.html", {"problem": str(error)}, status=503)
