"""Every page says which address the app was asked for."""

from html import escape

from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Route


def page(request):
    return HTMLResponse(f"<p>The app saw {escape(request.url.path)} [{escape(request.url.query)}]")


app = Starlette(routes=[Route("/{anything:path}", page)])
