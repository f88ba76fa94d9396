"""What a caller may cost us. Anyone on the machine can reach the port, signed in or not."""

from hostlatch.system.network import allow_descriptors

MAX_HEAD_BYTES = 64 * 1024
MAX_HEADERS = 128
MAX_PIPELINED = 64
MAX_CONNECTIONS = 2048
MAX_MESSAGE_BYTES = 16 * 1024 * 1024

# For a head to arrive, a refused body to end, or a kept-alive connection to be used again.
IDLE_SECONDS = 10
# For a reply to move. The kernel holds megabytes, so a slow reader shows no progress for a while.
STALLED_SECONDS = 60
# After this long without progress, we ask the kernel whether the client is still there.
SUSPECT_SECONDS = 2

# One is the connection's, one is for what its request opens, and one stays free for the rest
# of the process: the control socket, peer look-ups and the app.
_DESCRIPTORS_PER_CONNECTION = 3
# Connections are accepted before they are counted, so the descriptor limit has to run ahead.
_HEADROOM = 128


def room_for(connections: int, servers: int) -> int:
    """Return how many connections each of this process's servers may hold.

    The descriptor limit is the whole process's, so it is raised only as the need grows.
    """
    cost = _DESCRIPTORS_PER_CONNECTION * servers
    return allow_descriptors(cost * min(connections + _HEADROOM, MAX_CONNECTIONS)) // cost
