import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from console import config

config.prepare_data_dir()
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
application = get_wsgi_application()
# Loaded before gunicorn forks, and not again in each process at its first request.
import_module(settings.ROOT_URLCONF)
