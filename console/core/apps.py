from importlib import import_module

from django.apps import AppConfig


class CoreConfig(AppConfig):
    name = "console.core"

    def ready(self) -> None:
        # Without this, a task sent from a web thread goes to Celery's default broker, not ours.
        import_module("console.celery").app.set_default()
