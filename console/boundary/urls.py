from django.urls import path

from console.boundary.views import findings, peers, people, workspaces

urlpatterns = [
    path("", workspaces.workspace_list, name="workspaces"),
    path("<str:name>/", workspaces.workspace_detail, name="workspace"),
    path("<str:name>/findings/", findings.finding_list, name="findings"),
    path("<str:name>/findings/<int:pk>/", findings.finding_detail, name="finding"),
    path("<str:name>/people/", people.people, name="people"),
    path("<str:name>/peers/<str:peer>/", peers.peer_detail, name="peer"),
    path("<str:name>/peers/<str:peer>/memory/", peers.memory, name="peer_memory"),
]
