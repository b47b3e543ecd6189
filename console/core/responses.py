from django.http import HttpResponseBadRequest
from django.utils.translation import gettext as _


def no_such_action() -> HttpResponseBadRequest:
    return HttpResponseBadRequest(_("There is no such action."), content_type="text/plain; charset=utf-8")
