import os

from django.core.wsgi import get_wsgi_application

from console import config

config.prepare_data_dir()
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
application = get_wsgi_application()
