from django.urls import path

from console.rehoming.views import mapping, progress

urlpatterns = [
    path("from/<str:workspace>/", mapping.rehome, name="rehome"),
    path("<int:pk>/", progress.rehoming, name="rehoming"),
]
