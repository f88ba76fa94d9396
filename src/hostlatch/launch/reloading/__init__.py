"""`serve --reload`: a supervisor keeps the port and the link, and a worker runs the app."""
