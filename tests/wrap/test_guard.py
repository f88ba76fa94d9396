import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from hostlatch.wrap.doors.watch import ports_by_lsof
from hostlatch.wrap.guarding.seccomp import program
from tests.support.as_user import as_user
from tests.support.processes import HOSTLATCH, eventually, free_port, is_alive
from tests.support.ways_in import UVICORN
from tests.wrap.accepting import AS_WITHOUT_A_GUARD
from tests.wrap.wrapping import (
    HERE,
    KNOCK,
    PORTS,
    keeper_of,
    knock,
    output_of,
    run,
    tell,
    through_exec,
    without,
)

pytestmark = pytest.mark.slow

ACCEPTING = [sys.executable, HERE / "accepting.py"]
# No port is probed for HTTP, so the tool sees only the connections that a case makes.
UNPROBED = ["--upstream-port", 1]
RUN = [HOSTLATCH, "run", "--no-open", "--port", 0, "--"]


@pytest.mark.parametrize("case", [case.__name__ for case in AS_WITHOUT_A_GUARD])
def test_accept_behaves_as_the_kernels_does(scratch, case):
    assert output_of(*ACCEPTING, case) == f"{case} holds\n"
    user = [*as_user(scratch), *without("user namespaces")]
    assert (
        output_of(*user, *RUN[:-1], *UNPROBED, "--", *ACCEPTING, case, cwd=scratch)
        == f"{case} holds\n"
    )


@pytest.mark.parametrize(
    ("case", "note"),
    [
        ("io_uring", ""),
        ("a_thread_with_its_own_descriptors", ""),
        ("hidden", "forbids inspection"),
        ("a_sender_that_has_gone", "hung up before it could be identified"),
    ],
)
def test_what_cannot_be_checked_is_refused(spawn, scratch, case, note):
    wrapped = spawn(
        *as_user(scratch), *RUN[:-1], *UNPROBED, "--", *ACCEPTING, case, cwd=scratch, wait=False
    )
    assert wrapped.wait() == 0
    assert f"{case} holds" in wrapped.output
    assert note in wrapped.output


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="The call is x86 machine code.")
def test_a_call_of_another_abi_ends_the_process():
    result = run(*ACCEPTING, "a_32_bit_call")
    assert result.returncode == 128 + signal.SIGSYS
    assert "32-bit" in result.stderr


def verdict(machine, arch, number):
    """Run the filter as the kernel would, so that both processors are checked on either."""
    steps = program(machine)
    at = loaded = 0
    while True:
        code, if_so, if_not = steps[at], steps[at + 2], steps[at + 3]
        value = int.from_bytes(steps[at + 4 : at + 8], "little")
        if code == 0x06:
            return {0x7FFF: "allow", 0x7FC0: "notify", 0x8000: "kill", 0x5: "error"}[value >> 16]
        if code == 0x20:
            loaded = {0: number, 4: arch}[value]
        else:
            at += 8 * (if_so if {0x15: loaded == value, 0x35: loaded >= value}[code] else if_not)
        at += 8


@pytest.mark.parametrize(
    ("machine", "arch", "arch_32", "accepts"),
    [
        ("x86_64", 0xC000003E, 0x40000003, [43, 288]),
        ("aarch64", 0xC00000B7, 0x40000028, [202, 242]),
    ],
)
def test_the_filter_on_each_processor(machine, arch, arch_32, accepts):
    calls = range(600)
    stopped = {call: found for call in calls if (found := verdict(machine, arch, call)) != "allow"}
    assert stopped == dict.fromkeys(accepts, "notify") | dict.fromkeys([425, 426, 427], "error")
    assert {verdict(machine, arch, 0x40000000 + call) for call in calls} == {"error"}
    assert {verdict(machine, arch_32, call) for call in calls} == {"kill"}


def test_strangers_get_no_byte_and_the_tool_never_sees_them(launch, scratch):
    page, other, later = free_port(), free_port(), free_port()
    places = [f"page:0.0.0.0:{page}", f"grpc:::1:{other}"]
    wrapped = launch("run", "--", *PORTS, *places, stdin=subprocess.PIPE)
    tell(wrapped, f"json:127.0.0.1:{later}")
    assert wrapped.client.get("/").text == str(page)
    for port, address in ((page, "127.0.0.1"), (other, "::1"), (later, "127.0.0.1")):
        assert knock(port, address) == b""
        assert output_of(*as_user(scratch / "user"), *KNOCK, port, address, cwd="/") == ""
    wrapped.wait_for(f"turned away one of your programs from ports's port {later}.*hostlatch exec")
    assert f"json {later} got" not in wrapped.output
    assert wrapped.client.get("/").text == str(page)


def test_a_crowd_of_strangers_keeps_nobody_out(launch, cleanup):
    port = free_port()
    wrapped = launch("run", "--", *UVICORN, "--port", port)
    for _ in range(300):
        cleanup.enter_context(socket.create_connection(("127.0.0.1", port))).send(b"GET / HTTP/1.0")
    assert "method" in through_exec("curl", "-s", f"127.0.0.1:{port}/echo/")
    assert len(keeper_of(wrapped).net_connections()) == 0


def test_a_dead_keeper_leaves_no_open_door(launch):
    wrapped = launch("run", *UNPROBED, "--", *ACCEPTING, "outliving_the_keeper", wait=False)
    wrapped.wait_for(r"port \d+\n")
    keeper_of(wrapped).kill()
    wrapped.wait_for("accept gave ENOSYS\nand then ENOSYS")
    assert wrapped.wait() == 137


def test_what_a_killed_keeper_leaves_is_ended(launch, scratch):
    wrapped = launch("run", "--", "sh", "-c", "sleep 600 & echo up; wait", wait=False)
    wrapped.wait_for("up\n")
    family = psutil.Process(wrapped.pid).children(recursive=True)
    keeper_of(wrapped).kill()
    assert wrapped.wait() == 137
    assert not any(is_alive(each.pid) for each in family)
    assert list((scratch / "run").iterdir()) == []


def test_the_tool_keeps_the_machines_network(launch):
    port = free_port()
    script = 'echo up; read line; exec "$@"'
    command = ["sh", "-c", script, "sh", *KNOCK, port, "::1"]
    wrapped = launch("run", "--", *command, stdin=subprocess.PIPE, wait=False)
    wrapped.wait_for("up\n")
    with socket.create_server(("::1", port), family=socket.AF_INET6) as later:
        wrapped.process.stdin.close()
        with later.accept()[0] as client:
            client.recv(99)
            client.sendall(b"started later")
    wrapped.wait_for("started later")


@pytest.mark.parametrize("shared", [False, True], ids=["during a restart", "by SO_REUSEPORT"])
def test_the_proxy_never_talks_to_a_stranger_on_the_tools_port(launch, cleanup, shared):
    port = free_port()
    place = f"127.0.0.1:{port}"
    env = {"REUSE_PORT": "1"} if shared else {}
    wrapped = launch("run", "--", *PORTS, f"page:{place}", stdin=subprocess.PIPE, env=env)
    assert wrapped.client.get("/").text == str(port)
    if not shared:
        tell(wrapped, f"close:{place}")
    with socket.create_server(("127.0.0.1", port), reuse_port=shared) as stranger:
        assert wrapped.client.get("/").status_code == 502
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()
    if not shared:
        tell(wrapped, f"page:{place}")
    assert wrapped.client.get("/").text == str(port)


def socket_and_port(port):
    script = f'"$0" "$1" page:127.0.0.1:{port} & shift; exec "$@"'
    return ["sh", "-c", script, *PORTS, *UVICORN, "--uds", "{socket}"]


def test_a_port_beside_the_socket_is_guarded_too(launch):
    port = free_port()
    wrapped = launch("run", "--", *socket_and_port(port))
    wrapped.wait_for("did page")
    assert wrapped.client.get("/echo/").status_code == 200
    assert knock(port) == b""
    assert through_exec(*KNOCK, port) == str(port)


def test_without_the_guard_a_port_beside_the_socket_stops_the_run(spawn):
    port = free_port()
    wrapped = spawn(*without("ptrace"), *RUN, *socket_and_port(port), wait=False)
    assert wrapped.wait() == 1
    assert f"it opened TCP port {port}" in wrapped.output
    assert "token=" not in wrapped.output
    assert knock(port) == b""


def test_without_the_guard_a_port_that_opens_later_stops_the_run_too(spawn):
    port = free_port()
    script = f'"$@" </dev/null & read line; exec "$1" {PORTS[1]} page:127.0.0.1:{port}'
    command = ["sh", "-c", script, "sh", *UVICORN, "--uds", "{socket}"]
    wrapped = spawn(*without("seccomp"), *RUN, *command, stdin=subprocess.PIPE)
    assert wrapped.client.get("/echo/").status_code == 200
    assert through_exec("echo", "nothing to enter") == "nothing to enter\n"
    wrapped.process.stdin.close()
    assert wrapped.wait() == 1
    assert f"it opened TCP port {port}" in wrapped.output


def test_lsof_shows_ports_where_linuxs_diagnostics_are_missing(spawn):
    ports = {free_port(), free_port()}
    places = [f"page:{host}:{port}" for host, port in zip(("0.0.0.0", "::1"), ports, strict=True)]
    tool, idle = spawn(*PORTS, *places, wait=False), spawn("sleep", 600, wait=False)
    eventually(lambda: tool.output.count("did") == 2)
    assert ports_by_lsof([tool.pid, idle.pid]) == ports
    assert ports_by_lsof([idle.pid]) == ports_by_lsof([]) == set()


@pytest.mark.parametrize(
    ("lack", "cause"),
    [("ptrace", "ptrace is locked"), ("seccomp", "seccomp:"), ("a free filter", "listening")],
)
def test_without_the_guard_the_namespace_is_used_and_one_line_says_so(spawn, lack, cause):
    port = free_port()
    wrapped = spawn(*without(lack), *RUN, *PORTS, f"page:0.0.0.0:{port}")
    assert wrapped.client.get("/").text == str(port)
    assert knock(port) == b""
    (line,) = (line for line in wrapped.output.splitlines() if "guard cannot work" in line)
    assert cause in line
    assert "a network of its own" in line


@pytest.mark.parametrize(
    ("lacks", "flags"),
    [(["ptrace", "user namespaces"], []), (["user namespaces"], ["--namespace"])],
)
def test_where_no_way_works_nothing_is_run(spawn, scratch, lacks, flags):
    command = [*without(*lacks), *RUN[:-1], *flags, "--", "touch", scratch / "ran"]
    wrapped = spawn(*command, wait=False)
    assert (wrapped.wait(), (scratch / "ran").exists()) == (1, False)
    for phrase in (*lacks, "{socket}", "hostlatch serve"):
        assert phrase in wrapped.output
    assert list((scratch / "run").iterdir()) == []
