"""Only the parts of allauth that the console uses: no sign-up, and nothing that needs email."""

from allauth.account import views as allauth
from django.urls import path

from console.accounts import views

urlpatterns = [
    path("join/", views.join, name="join"),
    path("login/", allauth.login, name="account_login"),
    path("logout/", allauth.logout, name="account_logout"),
    path("inactive/", allauth.account_inactive, name="account_inactive"),
    path("confirm/", allauth.reauthenticate, name="account_reauthenticate"),
    path("password/", allauth.password_change, name="account_change_password"),
]
