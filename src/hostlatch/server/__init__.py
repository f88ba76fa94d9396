"""Embedded uvicorn, its limits, and the bridge to WSGI apps."""
