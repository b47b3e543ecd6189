from django.urls import include, path

from console.agents import api
from console.core.views import healthz
from console.dashboard.views import dashboard

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("api/v1/", api.urls()),
    path("accounts/", include("console.accounts.urls")),
    path("keys/", include("console.keys.urls")),
    path("keys/", include("console.rotation.urls")),
    path("", include("console.reviews.urls")),
    path("", include("console.agents.urls")),
    path("audit/", include("console.boundary.urls")),
    path("rehoming/", include("console.rehoming.urls")),
    path("", dashboard, name="dashboard"),
]
