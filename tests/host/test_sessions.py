import hashlib
import time
from contextlib import contextmanager

import psutil
import pytest

from hostlatch.host.services.sessions.modes import Modes
from tests.support.mux import items, next_frame, open_stream, send_item
from tests.support.processes import eventually, is_alive


def create(web, command, **args):
    return web.call("session/create", command=command, **args)["sessionId"]


@contextmanager
def following(web, session_id, **options):
    with web.socket(**options) as mux:
        open_stream(mux, "session/follow", sessionId=session_id)
        yield items(mux)


def read_until(follower, ending):
    text = ""
    while not text.endswith(ending):
        text += next(follower)["text"]
    return text


def outcome(follower):
    *output, last = follower
    assert last.pop("type") == "exit"
    return "".join(item["text"] for item in output), last


def has_ended(web, session_id):
    listed = {each["sessionId"]: each for each in web.call("session/list")["sessions"]}
    return listed[session_id]["exit"]


def test_output_and_exit_status_reach_early_and_late_followers(web, scratch):
    session = create(web, "printf 'name? '; read n; echo $n in $PWD >&2; exit 3", cwd=str(scratch))
    with following(web, session) as first, following(web, session) as second:
        assert read_until(first, "name? ") == "name? "
        web.call("session/input", sessionId=session, text="é\n")
        status = {"exitCode": 3, "signal": None}
        assert outcome(first) == (f"é\né in {scratch}\n", status)
        assert outcome(second) == (f"name? é\né in {scratch}\n", status)
    with following(web, session) as late:
        assert outcome(late) == (f"name? é\né in {scratch}\n", status)
    assert has_ended(web, session) == status
    assert web.error("session/input", sessionId=session, text="x")["code"] == "session/ended"


@pytest.mark.parametrize("method", ["signal", "input"])
def test_an_interrupt(web, method):
    session = create(web, "echo up; exec sleep 600")
    with following(web, session) as follower:
        read_until(follower, "up\n")
        web.call(
            f"session/{method}",
            sessionId=session,
            **({"text": "\x03"} if method == "input" else {}),
        )
        assert outcome(follower)[1] == {"exitCode": None, "signal": "SIGINT"}


def test_split_and_invalid_characters(web):
    session = create(web, r"printf '\303'; sleep 0.2; printf '\251 \377'")
    with following(web, session) as follower:
        assert outcome(follower)[0] == "é \ufffd"


def test_a_long_line_of_input_arrives_whole(web):
    session = create(web, "stty -echo; echo up; sha256sum")
    pieces = ["a" * 900] * 8 + ["é" * 100_000 + "\n", "short\n" * 20_000]
    with following(web, session) as follower:
        read_until(follower, "up\n")
        for text in [*pieces, "\x04"]:
            web.call("session/input", sessionId=session, text=text)
        assert hashlib.sha256("".join(pieces).encode()).hexdigest() in outcome(follower)[0]


@pytest.mark.slow
def test_a_reading_follower_misses_nothing_and_a_late_one_is_told_what_it_missed(web):
    session = create(web, "stty -echo; echo up; read go; seq 3000000")
    expected = "".join(f"{number}\n" for number in range(1, 3_000_001))
    with following(web, session) as follower:
        read_until(follower, "up\n")
        web.call("session/input", sessionId=session, text="\n")
        assert outcome(follower)[0] == expected
    with following(web, session) as late:
        assert next(late) == {"type": "skipped", "bytes": len(f"up\n{expected}") - 512 * 1024}
        assert outcome(late)[0] == expected[-512 * 1024 :]


@pytest.mark.slow
@pytest.mark.parametrize("endpoint", ["follow", "attach"])
def test_a_flood_to_a_stalled_follower_keeps_the_host_small_and_answering(web, endpoint):
    session = create(web, "read go; yes 'a line of output' | head -c 300000000")
    with web.socket(max_queue=1, close_timeout=0) as mux:
        open_stream(mux, f"session/{endpoint}", sessionId=session)
        web.call("session/input", sessionId=session, text="\n")
        answered = 0
        while not has_ended(web, session):
            answered += 1
            time.sleep(0.02)
    assert has_ended(web, session)["exitCode"] == 0
    assert answered > 20
    assert web.peak_megabytes() < 100


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["wait", "exit"])
def test_removal_ends_the_whole_group_even_if_it_ignores_signals(web, ending):
    session = create(web, f"trap '' HUP TERM; sleep 600 & echo $!; {ending}")
    with following(web, session) as follower:
        pid = int(read_until(follower, "\n"))
        assert is_alive(pid)
        web.call("session/remove", sessionId=session)
        assert outcome(follower)[0] == ""
    eventually(lambda: not is_alive(pid))
    assert web.call("session/list") == {"sessions": []}
    assert web.error("session/remove", sessionId=session)["code"] == "session/not-found"


@pytest.mark.parametrize("ending", ["interrupt and remove", "remove", "stop"])
def test_the_whole_terminal_session_ends_whatever_its_groups(web, ending):
    session = create(web, "timeout 600 sh -c 'echo $$ $PPID; exec sleep 600'; echo x")
    with following(web, session) as follower:
        pids = [int(word) for word in read_until(follower, "\n").split()]
    if "interrupt" in ending:
        web.call("session/signal", sessionId=session)
    if "remove" in ending:
        web.call("session/remove", sessionId=session)
    else:
        web.stop()
    assert [is_alive(pid) for pid in pids] == [False, False]


def test_a_background_job_outlives_its_command(web, scratch):
    wait = "until [ -e go ]; do sleep 0.02; done"
    session = create(web, f"nohup sh -c '{wait}; touch f' & ({wait}; touch g) &", cwd=str(scratch))
    assert eventually(lambda: has_ended(web, session))["exitCode"] == 0
    assert web.call("session/list")["sessions"][0]["running"]
    (scratch / "go").touch()
    eventually(lambda: not web.call("session/list")["sessions"][0]["running"])
    assert [(scratch / name).exists() for name in "fg"] == [True, True]


def test_a_terminal_through_the_api(web):
    command = "stty -echo size; read go; stty size; echo $TERM"
    session = create(web, command, terminal=True, columns=80, rows=24)
    with following(web, session) as follower:
        assert next(follower) == {"type": "size", "columns": 80, "rows": 24}
        assert read_until(follower, "\n") == "24 80\r\n"
        web.call("session/resize", sessionId=session, columns=100, rows=30)
        assert next(follower) == {"type": "size", "columns": 100, "rows": 30}
        web.call("session/input", sessionId=session, text="\x1a\r")  # Ctrl-Z must not strand it.
        assert outcome(follower)[0] == "30 100\r\nxterm-256color\r\n"
    assert web.error("session/create")["code"] == "gateway/arguments-invalid"
    assert web.error("session/create", terminal=True, rows=0)["code"] == "gateway/input-invalid"


def test_a_page_that_sends_nonsense_loses_only_its_stream(web):
    with web.socket() as mux:
        open_stream(mux, "session/attach", sessionId=create(web, "sleep 600"))
        assert next_frame(mux)["value"]["type"] == "size"
        send_item(mux, type="drive", columns=0, rows=0)
        assert next_frame(mux)["error"]["code"] == "gateway/input-invalid"
        send_item(mux, type="input", text="late")
        open_stream(mux, "session/attach", sessionId="none")
        assert next_frame(mux)["error"]["code"] == "session/not-found"


@pytest.mark.parametrize("piece", [1, 3, 1000])
def test_modes_are_followed_across_any_cut(piece):
    dropped = b"^[?1h^c^[?1049;2004h^=^[?25ltext^[1m^[?25h^[?9999h^[3".replace(b"^", b"\x1b")
    modes = Modes()
    for start in range(0, len(dropped), piece):
        modes.feed(dropped[start : start + piece])
    assert modes.prologue() == b"\x1b[?1049h\x1b[?2004h\x1b=\x1b[?25h\x1b[3"
    assert modes.is_full_screen


def test_a_killed_host_hangs_up_on_its_sessions(web):
    with following(web, create(web, "sleep 600 & echo $!; wait")) as follower:
        pid = int(read_until(follower, "\n"))
        web.process.kill()
    eventually(lambda: not is_alive(pid))


@pytest.mark.slow
def test_limits_and_bad_input(web):
    assert "/no/such" in web.error("session/create", command="ls", cwd="/no/such")["message"]
    for command in (" ", "a\0", "x" * 3_000_000):
        assert web.error("session/create", command=command)["code"] == "session/rejected"
    descriptors = psutil.Process(web.pid).num_fds()
    for _ in range(40):
        session = create(web, "true")
        eventually(lambda session=session: has_ended(web, session))
    assert len(web.call("session/list")["sessions"]) == 32
    eventually(lambda: psutil.Process(web.pid).num_fds() == descriptors)
    eventually(lambda: not psutil.Process(web.pid).children())
    for _ in range(32):
        create(web, "sleep 600")
    assert web.error("session/create", command="true")["code"] == "session/limit"


def test_a_session_never_sees_the_token(web):
    with following(web, create(web, "env; cat /proc/$PPID/cmdline")) as follower:
        text, _ = outcome(follower)
    assert ("TERM=dumb" in text, web.token in text) == (True, False)
