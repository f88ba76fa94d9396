"""A tool's face to its user: it prints the links, opens one, and answers `hostlatch list`."""

import os
import shlex
import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Self

from hostlatch.activation import Gate
from hostlatch.errors import HostlatchError
from hostlatch.instances import control
from hostlatch.launch import ssh
from hostlatch.launch.hand_off import HandOff
from hostlatch.launch.links import Links
from hostlatch.launch.options import LaunchOptions
from hostlatch.launch.printing import print_secret, say


class Announcer:
    """Inside `with`, the tool is listed as starting. `announce` makes it ready."""

    def __init__(
        self,
        gate: Gate,
        address: str,
        port: int,
        options: LaunchOptions,
        commands: control.Commands,
    ) -> None:
        self._gate = gate
        self._address = address
        self._port = port
        self._options = options
        self._commands = commands
        self._pid = os.getpid()
        self._origin = {"folder": _working_folder(), "command": _command_line()}
        # Any thread may announce, revoke, sign in or ask for a hand-off.
        self._lock = threading.RLock()
        self._announced_token: str | None = None
        self._hand_offs: list[HandOff] = []

    def __enter__(self) -> Self:
        gate = self._gate
        usual: control.Commands = {
            "describe": self._describe,
            "links": lambda: asdict(self._ready_links()),
            "hand-off": lambda: str(self._hand_off()),
            "reload": gate.reload,
        }
        with ExitStack() as cleanup:
            cleanup.callback(self.remove_hand_offs)
            for listeners, listener in (
                (gate.on_exchange, self.signed_in),
                (gate.on_reload, self._announce_new_token),
            ):
                listeners.add(listener)
                cleanup.callback(listeners.discard, listener)
            gate.watch()
            cleanup.callback(gate.close)
            cleanup.enter_context(control.listening({**usual, **self._commands}))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_forked():
            self._cleanup.close()

    def links(self) -> Links:
        return Links.of(self._gate, self._address, self._port)

    def announce(self) -> None:
        """Call this once the port answers."""
        self._print_links()
        if ssh.is_remote_shell():
            self._note(ssh.tunnel_advice(self._port))
        self.open_browser()

    def open_browser(self) -> None:
        """Open the announced link without waiting, unless the user wants no browser here."""
        if self._options.open_browser and not ssh.is_remote_shell():
            try:
                page = self._hand_off()
            except HostlatchError as error:
                self._note(str(error))
            else:
                threading.Thread(target=self._show, args=[page], daemon=True).start()

    def signed_in(self) -> None:
        """Take the oldest hand-off for used. Another may be about to open in a second tab."""
        if not self._is_forked():
            with self._lock:
                if self._hand_offs:
                    self._hand_offs.pop(0).remove()

    def remove_hand_offs(self) -> None:
        with self._lock:
            while self._hand_offs:
                self._hand_offs.pop().remove()

    def _is_forked(self) -> bool:
        """A forked worker inherits this object, but only the parent speaks for the server."""
        return os.getpid() != self._pid

    def _ready_links(self) -> Links:
        if self._announced_token is None:
            raise HostlatchError(f"{self._gate.name} is still starting. Try again in a moment.")
        return self.links()

    def _announce_new_token(self) -> None:
        if self._is_forked():
            return
        with self._lock:
            if self._announced_token not in (None, self._gate.token):
                self.remove_hand_offs()
                self._note(f"everyone was signed out of {self._gate.name}. It has a new link.")
                self._print_links()

    def _print_links(self) -> None:
        with self._lock:
            self._announced_token = self._gate.token
            try:
                if self._options.output == "json":
                    print_secret(self.links().as_json(self._port, self._pid))
                elif self._options.output == "text":
                    print_secret(self.links().as_text())
            except HostlatchError as error:
                say(str(error))

    def _note(self, text: str) -> None:
        if self._options.output != "none":
            say(text)

    def _show(self, page: Path) -> None:
        from hostlatch.system.desktop import open_page  # Slow to import, and often not needed.

        if not open_page(page):
            self.remove_hand_offs()

    def _hand_off(self) -> Path:
        with self._lock:
            self._hand_offs.append(HandOff(self._ready_links()))
            return self._hand_offs[-1].path

    def _describe(self) -> dict[str, object]:
        gate = self._gate
        return {
            "name": gate.name,
            "port": self._port,
            "pid": self._pid,
            "home": str(gate.home) if gate.home else None,
            "ready": self._announced_token is not None,
            **self._origin,
        }


def _working_folder() -> str:
    with suppress(OSError):  # It may have been deleted.
        return os.getcwd()
    return ""


def _command_line() -> str:
    script = Path(sys.argv[0])
    program = script.parent.name if script.name == "__main__.py" else script.name
    return shlex.join([program, *sys.argv[1:]])
