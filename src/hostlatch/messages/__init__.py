"""The HTTP and ASGI values that every layer uses."""
