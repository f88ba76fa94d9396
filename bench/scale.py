"""What has no peer, at a usual size and at ten times that."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

from bench.host import describing
from bench.report import figure, print_head, print_row
from bench.servers import started
from hostlatch.storage.home import CREDENTIALS_FILE
from tests.support.mux import items, open_stream
from tests.support.processes import Running, cli, hostlatch_command

REPEATS = 5
_IMPORT = "import time; t = time.perf_counter(); import hostlatch; print(time.perf_counter() - t)"


def _time(action: Callable[[], object], repeats: int = REPEATS) -> str:
    samples = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        samples.append((time.perf_counter() - start) * 1000)
    return figure(median(samples), " ms")


def _read_stream(server: Running, number: int, size: int) -> None:
    with server.socket(max_size=None) as socket:
        open_stream(socket, "bench/items", count=number, size=size)
        assert sum(1 for _ in items(socket)) == number


def _follow_session(server: Running, megabytes: int) -> None:
    size = megabytes * 10**6
    created = server.call("session/create", command=f"read go; yes {'x' * 79} | head -c {size}")
    with server.socket() as socket:
        open_stream(socket, "session/follow", **created)
        server.call("session/input", **created, text="\n")
        assert sum(len(item.get("text", "")) for item in items(socket)) >= size


def _credentials(scratch: Path, entries: int) -> dict[str, str]:
    home = scratch / str(entries)
    home.mkdir(0o700)
    refs = "".join(f"  KEY_{number}: sk-{number:048x}\n" for number in range(entries))
    (home / CREDENTIALS_FILE).touch(0o600)
    (home / CREDENTIALS_FILE).write_text(f"version: 1\nrefs:\n{refs}")
    with started(hostlatch_command(home, "web")) as server:
        values = (f"sk-{number}" for number in count())
        write = partial(server.call, "credentials/set", ref="KEY_50")
        update = partial(server.call, "settings/update", ns="connection")
        days = count(31)
        figures = {
            "`credentials/set`": _time(lambda: write(value=next(values)), 21),
            "`credentials/describe`, just after a write": figure(
                describing(server, ["KEY_50"]).run().per_second, "/s"
            ),
            "a reload by `settings/update`": _time(
                lambda: update(patch={"cookieMaxAgeDays": next(days)}), 21
            ),
        }
        time.sleep(2)
        rate = describing(server, ["KEY_50"]).run().per_second
        figures["`credentials/describe`, later"] = figure(rate, "/s")
        return figures | {"the Host's peak memory": figure(server.peak_megabytes(), " MiB")}


def main(scratch: Path) -> None:
    print_head("Measure", "Usual size", "Ten times that")
    with started(hostlatch_command(scratch / "home", "serve", "bench.apps:host")) as server:
        for measure, action, usual in [
            ("10,000 and 100,000 small stream items", partial(_read_stream, size=20), 10_000),
            ("100 and 1,000 stream items of 100 kB", partial(_read_stream, size=100_000), 100),
            ("2 and 20 MB of Session output", _follow_session, 2),
        ]:
            print_row(measure, *(_time(partial(action, server, n)) for n in (usual, 10 * usual)))
        for command in ("url", "reload"):
            print_row(f"`hostlatch {command}`", _time(lambda c=command: cli(c, check=True), 11), "")
    imports = [float(subprocess.check_output([sys.executable, "-c", _IMPORT])) for _ in range(11)]
    print_row("`import hostlatch`", figure(median(imports) * 1000, " ms"), "")
    usual_file, large_file = _credentials(scratch, 100), _credentials(scratch, 1000)
    for measure, usual_figure in usual_file.items():
        print_row(f"100 and 1,000 credentials: {measure}", usual_figure, large_file[measure])
