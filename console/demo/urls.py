from django.urls import path

from console import urls
from console.demo.views import enter

urlpatterns = [path("demo/enter/", enter, name="enter_demo"), *urls.urlpatterns]
