"""The console's settings, plus the demo's open door. Only `peerwall demo` uses them."""

from console import settings as real
from console.settings import *  # noqa: F403

DEMO = True
INSTALLED_APPS = [*real.INSTALLED_APPS, "console.demo"]
ROOT_URLCONF = "console.demo.urls"
# Cookies ignore ports, and trying the demo must not sign anyone out of a real console.
SESSION_COOKIE_NAME = "peerwall_demo_session"
CSRF_COOKIE_NAME = "peerwall_demo_csrf"
