from django.urls import path
from django.views.generic import RedirectView

to_rotations = RedirectView.as_view(pattern_name="rotations")
urlpatterns = [
    path("", to_rotations, name="keys"),
    path("labels/", to_rotations, name="labels"),
    path("checks/", to_rotations, name="label_checks"),
]
