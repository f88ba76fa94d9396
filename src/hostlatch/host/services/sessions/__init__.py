"""Sessions: shell commands that run as the user."""
