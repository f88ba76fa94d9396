"""Ports, links, the browser, `serve`, `start` and `announce`."""
