"""The gate in front of an ASGI app."""

from hostlatch.asgi.adapter import protect

__all__ = ["protect"]
