"""A Session's terminal beside Jupyter Server's, over the WebSocket that each one's page uses."""

import json
import os
import socket
import subprocess
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import msgspec
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from bench.report import COMPARISON, compare, figure, interleaved, print_head, print_row
from bench.servers import jupyter_command, started
from tests.support.browsers import launched_chromium
from tests.support.console import Terminal
from tests.support.mux import open_stream, send_item
from tests.support.processes import Running, eventually, hostlatch_command

ROUNDS = 7
KEYS = 300
BULK_BYTES = 10_000_000
FLOOD_SECONDS = 5
_PLAIN_SHELL = ["env", "SHELL=/bin/sh"]


class _Socket:
    """A client with no thread or event loop, which would add their own time to both sides."""

    def __init__(self, server: Running, path: str, headers: dict[str, str]) -> None:
        self.tcp = socket.create_connection(("127.0.0.1", server.port), timeout=60)
        self.tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._protocol = ClientProtocol(parse_uri(f"ws://{server.authority}{path}"), max_size=None)
        self.sent_at = self.received_at = 0.0
        self._events: deque[object] = deque()
        request = self._protocol.connect()
        request.headers.update(headers)
        self._protocol.send_request(request)
        self._flush()
        self._next_event()

    def send(self, text: str) -> None:
        self._protocol.send_text(text.encode())
        self.sent_at = time.perf_counter()
        self._flush()

    def receive(self) -> Any:
        while not (isinstance(event := self._next_event(), Frame) and event.opcode is Opcode.TEXT):
            self._flush()  # The answer to a ping.
        return msgspec.json.decode(event.data)

    def _next_event(self) -> object:
        while not self._events:
            data = self.tcp.recv(1 << 18)
            self.received_at = time.perf_counter()
            assert data, "the server closed the socket"
            self._protocol.receive_data(data)
            self._events += self._protocol.events_received()
        return self._events.popleft()

    def _flush(self) -> None:
        self.tcp.sendall(b"".join(self._protocol.data_to_send()))


class _Ours:
    def __init__(self, server: Running) -> None:
        self.socket = _Socket(server, "/api/remote.mux", {"Cookie": server.cookie})
        open_stream(self.socket, "session/attach", **server.call("session/create", terminal=True))
        self._reported = 0

    def type(self, text: str) -> None:
        send_item(self.socket, type="input", text=text)

    def read(self) -> str:
        item = self.socket.receive()["value"]
        if item.get("offset", 0) - self._reported >= 16 * 1024:  # As the page does.
            self._reported = item["offset"]
            send_item(self.socket, type="shown", offset=self._reported)
        return str(item.get("text", ""))


class _Jupyter:
    def __init__(self, server: Running) -> None:
        headers = {"Authorization": f"token {server.token}"}
        name = httpx.post(f"{server.origin}/api/terminals", headers=headers).json()["name"]
        self.socket = _Socket(server, f"/terminals/websocket/{name}", headers)

    def type(self, text: str) -> None:
        self.socket.send(json.dumps(["stdin", text]))

    def read(self) -> str:
        kind, content = self.socket.receive()
        return str(content) if kind == "stdout" else ""


def _run(terminal: _Ours | _Jupyter, command: str, then: str = ":") -> int:
    """Wait until `command` has ended, and return how many characters came."""
    terminal.type(f"{command}; echo FIN''ISHED; {then}\r")
    count, tail = 0, ""
    while "FINISHED" not in tail:
        text = terminal.read()
        count, tail = count + len(text), (tail + text[-200:])[-200:]
    return count


def _echo_microseconds(terminal: _Ours | _Jupyter) -> float:
    """From the key's bytes leaving to the echo's bytes arriving, without the client's parsing."""
    waits = []
    for _ in range(KEYS):
        time.sleep(0.002)
        terminal.type("k")
        while "k" not in terminal.read():
            pass
        waits.append((terminal.socket.received_at - terminal.socket.sent_at) * 1e6)
    return median(waits)


def _megabytes_a_second(file: Path, terminal: _Ours | _Jupyter) -> float:
    start = time.perf_counter()
    assert _run(terminal, f"cat {file}") >= BULK_BYTES
    return BULK_BYTES / 1e6 / (time.perf_counter() - start)


def _bare_megabytes_a_second(file: Path) -> float:
    """What the kernel's terminal lets through to a reader that does nothing else."""
    ours, theirs = os.openpty()
    left = len(file.read_bytes().replace(b"\n", b"\r\n"))
    start = time.perf_counter()
    with subprocess.Popen(["cat", file], stdout=theirs):
        while left:
            left -= len(os.read(ours, 1 << 16))
    seconds = time.perf_counter() - start
    os.close(ours)
    os.close(theirs)
    return BULK_BYTES / 1e6 / seconds


@contextmanager
def _terminals(ours: Running, jupyter: Running) -> Iterator[tuple[_Ours, _Jupyter]]:
    both = _Ours(ours), _Jupyter(jupyter)
    with both[0].socket.tcp, both[1].socket.tcp:
        yield both


def _seconds_to_interrupt(server: Running) -> list[float]:
    waits = []
    with launched_chromium() as browser:
        page = browser.new_page()
        page.goto(server.private_url)
        terminal = Terminal(page).open_shell()
        terminal.type("PS1='back> '\n")
        for _ in range(3):
            terminal.type("yes\n")
            page.wait_for_timeout(FLOOD_SECONDS * 1000)
            start = time.perf_counter()
            page.keyboard.press("Control+c")
            page.wait_for_function("() => document.body.textContent.includes('back>')")
            waits.append(time.perf_counter() - start)
    return waits


def _peak_with_stalled_followers(server: Running) -> float:
    created = server.call("session/create", command=f"read go; yes {'x' * 79} | head -c 1000000000")
    stalled = _Socket(server, "/api/remote.mux", {"Cookie": server.cookie})
    with stalled.tcp:
        for endpoint in ("follow", "attach"):
            open_stream(stalled, f"session/{endpoint}", endpoint, **created)
        server.call("session/input", **created, text="\n")
        eventually(lambda: server.call("session/list")["sessions"][-1]["exit"], 300)
    return server.peak_megabytes()


def main(scratch: Path) -> None:
    lines = {"80-column lines": "x" * 79, "short, coloured lines": "\x1b[32mok\x1b[0m test_one"}
    environment = [*_PLAIN_SHELL, f"HOME={scratch}"]
    with (
        started([*environment, *hostlatch_command(scratch / "ours", "web")]) as ours,
        started([*environment, *jupyter_command(scratch / "jupyter")]) as jupyter,
    ):
        ceilings = {}
        print_head(*COMPARISON)
        with _terminals(ours, jupyter) as both:
            for terminal in both:
                _run(terminal, "stty raw -echo", then="exec cat")
            waits = interleaved(ROUNDS, *(partial(_echo_microseconds, each) for each in both))
            compare("A key's echo", *waits, " µs", 2)
        with _terminals(ours, jupyter) as both:
            for name, line in lines.items():
                file = scratch / "bulk.txt"
                file.write_text(f"{line}\n" * (BULK_BYTES // (len(line) + 1)))
                samplers = (partial(_megabytes_a_second, file, each) for each in both)
                compare(f"Bulk output, {name}", *interleaved(ROUNDS, *samplers), " MB/s", 2)
                ceilings[name] = median(_bare_megabytes_a_second(file) for _ in range(ROUNDS))

        print()
        print_head("Measure", "Result")
        for name, ceiling in ceilings.items():
            print_row(f"A bare pseudo-terminal with no server, {name}", figure(ceiling, " MB/s"))
        slowest = max(_seconds_to_interrupt(ours))
        print_row(
            "Ctrl-C under `yes` to the prompt in Chromium, slowest of 3", figure(slowest, " s")
        )
        peak = _peak_with_stalled_followers(ours)
        print_row("The Host's peak memory, after 1 GB to stalled followers", figure(peak, " MiB"))
