from django.urls import path

from console.reviews import views

urlpatterns = [
    path("incidents/", views.inbox, name="incidents"),
    path("incidents/<int:pk>/", views.incident_detail, name="incident"),
]
