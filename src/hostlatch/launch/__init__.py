"""Binds loopback, serves, prints and opens the launch URL, and answers the CLI."""
