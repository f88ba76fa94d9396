"""With no `--port`. The usual ports are moved to free ones, since 3080 may be someone's."""

import re
import socket
from urllib.parse import urlsplit

import httpx
import pytest

import hostlatch
from hostlatch.launch import port_choice
from tests.support.processes import HOSTLATCH, free_port
from tests.support.servers import hello


@pytest.fixture
def usual(monkeypatch):
    ports = set()
    while len(ports) < 3:
        ports.add(free_port())
    monkeypatch.setattr(port_choice, "_USUAL_PORTS", list(ports))
    return list(ports)


def start(name, **options):
    return hostlatch.start(hello, name=name, **options)


def port_of(name, **options):
    with start(name, **options) as running:
        return running.port


def test_each_tool_comes_back_on_its_port_with_its_login(usual):
    with start("first") as first, start("second") as second:
        assert [first.port, second.port] == usual[:2]
        cookies, address = httpx.get(second.numeric_url).cookies, urlsplit(second.url).netloc
    with start("second") as again:
        assert urlsplit(again.url).netloc == address
        assert httpx.get(f"http://127.0.0.1:{again.port}", cookies=cookies).text == "hello"
    assert port_of("first") == usual[0]


def test_tools_that_share_a_home_each_have_a_port(usual, home):
    with start("first", home=home):
        assert port_of("second", home=home) == usual[1]
    assert [port_of(name, home=home) for name in ("second", "first")] == usual[1::-1]


@pytest.mark.parametrize(
    ("address", "family"), [("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6)]
)
def test_a_tool_that_lost_its_port_keeps_the_new_one(usual, address, family):
    assert port_of("tool") == usual[0]
    with socket.create_server((address, usual[0]), family=family):
        assert port_of("tool") == usual[1]
    assert port_of("tool") == usual[1]


def test_a_second_copy_does_not_move_the_tool(usual):
    with start("tool"):
        assert port_of("tool") == usual[1]
    assert port_of("tool") == usual[0]


def test_a_given_port_is_not_remembered_and_never_replaced(usual):
    with start("tool", port=usual[2]), pytest.raises(hostlatch.HostlatchError, match="in use"):
        start("other", port=usual[2])
    port_of("tool", port=0)
    assert port_of("tool") == usual[0]


def test_when_the_usual_ports_are_taken_any_will_do(usual):
    with start("a"), start("b"), start("c"):
        assert port_of("d") not in usual


@pytest.mark.parametrize(
    ("text", "index"), [("\ufeff{}\r\n", 2), ("", 0), ("soon", 0), ("70000", 0), ("0", 0)]
)
def test_the_remembered_port_may_be_edited_or_damaged(usual, home, text, index):
    home.mkdir()
    (home / "hostlatch-tool.port").write_text(text.format(usual[2]), "utf-8")
    assert port_of("tool", home=home) == usual[index]


@pytest.mark.slow
def test_the_real_ports_in_a_network_of_their_own(spawn):
    script = """ip link set lo up
    start() {
        "$0" web --no-open --name $1 &
        until "$0" url $1 >/dev/null 2>&1; do kill -0 $!; done
    }
    start first; start second; "$0" stop first; "$0" stop second
    start second; "$0" stop; wait"""
    shell = spawn("unshare", "--map-root-user", "--net", "sh", "-ec", script, HOSTLATCH)
    assert shell.wait(60) == 0
    chosen = re.findall(r"Open (\w+): http://\S+:(\d+)/", shell.output)
    assert chosen == [("first", "3080"), ("second", "3081"), ("second", "3081")]
