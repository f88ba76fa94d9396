"""The user's command line, and the words in it that we fill in."""

import shutil
import socket
from collections.abc import Sequence

from hostlatch.launch.printing import say

SOCKET, PORT = "{socket}", "{port}"
_NOT_FOUND_STATUS = 127


def require_program(command: Sequence[str]) -> None:
    if shutil.which(command[0]) is None:
        say(f"{command[0]!r} is not found, or not executable. Check its spelling and your PATH.")
        raise SystemExit(_NOT_FOUND_STATUS)


def mentions(command: Sequence[str], placeholder: str) -> bool:
    return any(placeholder in word for word in command)


def filled_in(command: Sequence[str], unix_socket: object, port: object) -> list[str]:
    return [word.replace(PORT, str(port)).replace(SOCKET, str(unix_socket)) for word in command]


def free_port() -> int:
    """Free on every address, since the tool may listen on any."""
    both = socket.has_dualstack_ipv6()
    with socket.socket(socket.AF_INET6 if both else socket.AF_INET) as trial:
        if both:
            trial.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, False)
        trial.bind(("", 0))
        return int(trial.getsockname()[1])
