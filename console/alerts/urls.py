from django.urls import path

from console.alerts.views import channels, metrics

urlpatterns = [
    path("settings/alerts/", channels.overview, name="alerts"),
    path("settings/alerts/add/<slug:kind>/", channels.add, name="add_channel"),
    path("settings/alerts/<int:pk>/", channels.change, name="change_channel"),
    path("settings/alerts/<int:pk>/remove/", channels.remove, name="remove_channel"),
    path("settings/alerts/<int:pk>/test/", channels.send_test, name="test_channel"),
    path("settings/alerts/<int:pk>/retry/", channels.retry_channel, name="retry_channel"),
    path("settings/alerts/deliveries/<int:pk>/retry/", channels.retry_delivery, name="retry_delivery"),
    path("settings/metrics/", metrics.overview, name="metrics_settings"),
    path("settings/metrics/issue/", metrics.issue, name="issue_metrics_token"),
    path("settings/metrics/revoke/", metrics.revoke, name="revoke_metrics_token"),
    path("metrics", metrics.scrape, name="metrics"),
]
