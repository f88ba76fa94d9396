"""HTTP load from wrk, with a browser's headers."""

import json
import subprocess
import tempfile
from dataclasses import dataclass, field
from typing import NamedTuple

import httpx

from bench.browser import fetch_headers
from bench.report import compare, interleaved

CONNECTIONS = 32
SECONDS = 1
WARM_UP_SECONDS = 4  # For a peer with a JIT.
ROUNDS = 15

_SUMMARY = """
function done(summary, latency)
  local errors = summary.errors
  io.write(string.format("\\n[%d, %d, %d, %d, %d]", summary.requests, summary.duration,
    latency:percentile(99), errors.status, errors.connect + errors.read + errors.write))
end
"""
# More than any cache holds. They are made in advance, so that wrk is no slower for it.
_VARIED = """
local requests, sent = {}, 0
function init()
  for number = 1, 5000 do
    wrk.headers["Referer"] = "http://" .. wrk.headers["Host"] .. "/src/" .. number .. ".js"
    wrk.headers["If-None-Match"] = '"' .. number .. '-old"'
    requests[number] = wrk.format(nil, wrk.path .. "?number=" .. number)
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
"""


class Sample(NamedTuple):
    per_second: float
    p99_ms: float


@dataclass
class Load:
    authority: str
    path: str
    cookie: str | None
    body: object = None
    status: int = 200
    extra_headers: dict[str, str] = field(default_factory=dict)
    connections: int = CONNECTIONS
    is_varied: bool = False

    @property
    def method(self) -> str:
        return "GET" if self.body is None else "POST"

    @property
    def url(self) -> str:
        return f"http://{self.authority}{self.path}"

    @property
    def headers(self) -> dict[str, str]:
        content = {} if self.body is None else {"Content-Type": "application/json"}
        return fetch_headers(self.authority, self.cookie) | content | self.extra_headers

    def check(self) -> None:
        """A fast wrong answer must not count."""
        response = httpx.request(self.method, self.url, headers=self.headers, json=self.body)
        assert response.status_code == self.status, (self.url, response.status_code)
        if self.body is not None and self.status == 200:
            assert response.json()["result"]["ok"], response.text

    def run(self, seconds: int = SECONDS) -> Sample:
        lines = [f'wrk.method = "{self.method}"']
        lines += [f'wrk.headers["{name}"] = [==[{text}]==]' for name, text in self.headers.items()]
        if self.body is not None:
            lines.append(f"wrk.body = [==[{json.dumps(self.body, separators=(',', ':'))}]==]")
        with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
            print(*lines, _VARIED * self.is_varied, _SUMMARY, sep="\n", file=script, flush=True)
            flags = ["-t1", f"-c{self.connections}", f"-d{seconds}s", "--timeout=30s"]
            output = subprocess.check_output(
                ["wrk", *flags, "-s", script.name, self.url], text=True
            )
        count, microseconds, p99, refused, broken = json.loads(output.splitlines()[-1])
        assert (refused, broken) == (count if self.status >= 400 else 0, 0), output
        return Sample(count / microseconds * 1e6, p99 / 1000)


def race(measure: str, ours: Load, theirs: Load, goal: float = 0, p99_goal: float = 0) -> None:
    for load in (ours, theirs):
        load.check()
        load.run(WARM_UP_SECONDS)
    samples = interleaved(ROUNDS, ours.run, theirs.run)
    (our_rates, our_tails), (their_rates, their_tails) = (zip(*s, strict=True) for s in samples)
    compare(measure, our_rates, their_rates, "/s", goal)
    if p99_goal:
        compare("the same, p99 latency", our_tails, their_tails, " ms", p99_goal)
