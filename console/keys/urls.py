from django.urls import path

from console.keys.views import approvals, checks, keys

urlpatterns = [
    path("", keys.key_list, name="keys"),
    path("register/", keys.register, name="register_key"),
    path("<int:pk>/", keys.key_detail, name="key"),
    path("<int:pk>/revoked/", keys.say_revoked, name="say_key_revoked"),
    path("labels/", approvals.label_list, name="labels"),
    path("labels/<int:pk>/withdraw/", approvals.withdraw, name="withdraw_label"),
    path("checks/", checks.check_list, name="label_checks"),
    path("checks/<int:pk>/", checks.check_detail, name="label_check"),
]
