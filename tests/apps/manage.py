"""Django's `runserver`, or Daphne's: `python manage.py django|daphne PORT`."""

import os
import sys

from django.conf import settings
from django.core.management import execute_from_command_line
from django.http import JsonResponse
from django.urls import path

if not settings.configured:
    settings.configure(
        DEBUG=True,
        SECRET_KEY="the app's own",
        ROOT_URLCONF="manage",
        WSGI_APPLICATION="manage.wsgi",
        ASGI_APPLICATION="manage.asgi",
        STATIC_URL="/static/",
        STATICFILES_DIRS=[os.path.dirname(os.path.abspath(__file__))],
        INSTALLED_APPS=["daphne"] * ("daphne" in sys.argv) + ["django.contrib.staticfiles"],
    )
urlpatterns = [path("state", lambda request: JsonResponse({}))]


def __getattr__(name):
    from django.core.asgi import get_asgi_application
    from django.core.wsgi import get_wsgi_application
    from own_server import gate

    import hostlatch

    if name == "wsgi":
        return hostlatch.wsgi.protect(get_wsgi_application(), gate)
    if name == "asgi":
        return hostlatch.asgi.protect(get_asgi_application(), gate)
    raise AttributeError(name)


if __name__ == "__main__":
    from own_server import ADDRESS, announce

    port = sys.argv[2]
    announce(int(port))
    address = f"[{ADDRESS}]" if ":" in ADDRESS else ADDRESS
    execute_from_command_line(["manage.py", "runserver", "--noreload", f"{address}:{port}"])
