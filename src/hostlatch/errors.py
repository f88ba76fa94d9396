class HostlatchError(Exception):
    """A problem that the user can fix. The message names the cause and never holds a secret."""
