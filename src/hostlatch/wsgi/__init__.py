"""The gate in front of a WSGI app."""

from hostlatch.wsgi.adapter import protect

__all__ = ["protect"]
