import pytest

from hostlatch.asgi import protect
from hostlatch.server.server import Server
from tests.support.embedded import LOOPS, Embedded


@pytest.fixture(params=LOOPS.values(), ids=LOOPS)
def serve(request, cleanup):
    """Serve an ASGI app that knows no lifespan. `/public` needs no login."""

    def serve(app, *arguments):
        async def without_lifespan(scope, receive, send):
            if scope["type"] != "lifespan":
                await app(scope, receive, send)

        def create(gate):
            return Server(protect(without_lifespan, gate, public=["/public"]), gate, *arguments)

        return cleanup.enter_context(Embedded(create, request.param))

    return serve
