"""Only the parts of allauth that the console uses: no sign-up, and nothing that needs email."""

from allauth.account import views as allauth
from django.urls import path

from console.accounts import roles, views
from console.accounts.roles import own_account

urlpatterns = [
    path("join/", views.join, name="join"),
    path("login/", allauth.login, name="account_login"),
    path("logout/", own_account(allauth.logout), name="account_logout"),
    path("inactive/", allauth.account_inactive, name="account_inactive"),
    path("confirm/", own_account(allauth.reauthenticate), name="account_reauthenticate"),
    path("password/", own_account(allauth.password_change), name="account_change_password"),
    path("read-only/", roles.refusal, name="read_only"),
]
