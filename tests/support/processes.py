"""Real processes, as a user starts them."""

import ctypes
import gc
import os
import random
import re
import socket
import subprocess
import sys
import sysconfig
import threading
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil
from websockets.sync.client import connect

from hostlatch.system import IS_WINDOWS

ROOT = Path(__file__).parents[2]
APPS = ROOT / "tests" / "apps"
BIN = Path(sysconfig.get_path("scripts"))
HOSTLATCH = str(BIN / ("hostlatch.exe" if IS_WINDOWS else "hostlatch"))
# On Windows each process gets an unseen console, in which another can press Ctrl-C.
_OWN_CONSOLE = subprocess.CREATE_NO_WINDOW if IS_WINDOWS else 0
_PRESS_CTRL_C = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
if kernel.AttachConsole(int(sys.argv[1])):
    kernel.SetConsoleCtrlHandler(None, True)
    kernel.GenerateConsoleCtrlEvent(0, 0)
"""


def eventually(condition, seconds=15):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return result


def plateau(count):
    """Return a growing count once it has begun and then stands still."""
    counts = [0]
    eventually(lambda: counts.append(count()) or 0 < counts[-2] == counts[-1])
    return counts[-1]


def free_port():
    """Neither the kernel nor another test worker hands these out, so it stays free until used."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    while True:
        port = random.SystemRandom().randrange(11000 + worker, 32000, workers)
        with suppress(OSError), socket.socket() as trial:
            trial.bind(("127.0.0.1", port))
            return port


def accepts(port, address="127.0.0.1"):
    try:
        socket.create_connection((address, port), timeout=2).close()
    except OSError:
        return False
    return True


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def open_descriptors():
    if not IS_WINDOWS:
        return psutil.Process().num_fds()
    gc.collect()  # Every lock is a handle there.
    # Wine does not count handles, so each possible one is tried.
    is_open, flags = ctypes.windll.kernel32.GetHandleInformation, ctypes.c_ulong()
    return sum(is_open(handle, ctypes.byref(flags)) for handle in range(4, 16384, 4))


def hostlatch_command(home, subcommand, *arguments):
    """On a free port. Later flags override these."""
    return [HOSTLATCH, subcommand, "--no-open", "--port", 0, "--home", home, *arguments]


def dsh_command(home):
    settings = [f"DSH_HOME={home}", "DSH_TELEMETRY_DISABLED=1"]
    return ["env", *settings, BIN / "dsh", "web", "--no-open", "--port", free_port()]


def cli(*arguments, **options):
    command = [HOSTLATCH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=40, **options)


def assert_clear_error(result, *phrases):
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    assert 1 <= len(result.stderr.splitlines()) <= 2, result.stderr
    assert "token=" not in result.stdout
    for phrase in phrases:
        assert str(phrase) in result.stderr


def envelope(method, payload, rpc_id="1"):
    return {"type": "client-request", "rpcId": rpc_id, "method": method, "payload": payload}


class Running:
    def __init__(self, command, env=None, cwd=APPS, **options):
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=options.pop("stdin", subprocess.DEVNULL),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {name: str(value) for name, value in (env or {}).items()},
            cwd=cwd,
            creationflags=_OWN_CONSOLE,
            **options,
        )
        self.pid = self.process.pid
        self._lines = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            self.process.kill()
            print(self.output[-6000:])

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self._lines.append(line.decode(errors="replace").replace(os.linesep, "\n"))

    @property
    def output(self):
        return "".join(self._lines)

    def wait_for(self, pattern, seconds=60):
        def found():
            ended = not self._reader.is_alive()
            match = re.search(pattern, self.output)
            assert match or not ended, self.output
            return match

        return eventually(found, seconds)

    def wait_for_links(self, seconds=60):
        self.url = self.wait_for(r"http://(127\S+|\[::1\]\S+)/\?token=\S+", seconds)[0]
        self.private_url = re.search(r"http://\S+\?token=\S+", self.output)[0]
        parts = urlsplit(self.url)
        self.authority, self.port = parts.netloc, parts.port
        self.origin = f"http://{self.authority}"
        self.token = parts.query.removeprefix("token=")
        return self

    def wait(self, seconds=20):
        status = self.process.wait(seconds)
        self._reader.join(2)
        return status

    def stop(self):
        if not IS_WINDOWS:
            self.process.terminate()
        elif self.process.poll() is None:
            subprocess.run([sys.executable, "-S", "-c", _PRESS_CTRL_C, str(self.pid)], check=True)
        if "client" in vars(self):
            self.client.close()
        return self.wait()

    @cached_property
    def cookie(self):
        cookies = httpx.get(self.url).headers.get_list("set-cookie")
        assert cookies, "the launch URL set no cookie"
        return "; ".join(cookie.partition(";")[0] for cookie in cookies)

    @cached_property
    def client(self):
        return httpx.Client(base_url=self.origin, headers={"cookie": self.cookie}, timeout=30)

    def result(self, endpoint, **args):
        response = self.client.post(f"/api/{endpoint}", json=envelope(endpoint, {"args": args}))
        assert response.status_code == 200, response.text
        return response.json()["result"]

    def call(self, endpoint, **args):
        result = self.result(endpoint, **args)
        assert result["ok"], result
        return result.get("value")

    def error(self, endpoint, **args):
        return self.result(endpoint, **args)["error"]

    def socket(self, path="/api/remote.mux", headers=None, **options):
        headers = {"cookie": self.cookie, **(headers or {})}
        return connect(f"ws://{self.authority}{path}", additional_headers=headers, **options)

    def peak_megabytes(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024
