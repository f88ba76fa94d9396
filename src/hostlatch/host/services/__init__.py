"""The built-in endpoints."""
