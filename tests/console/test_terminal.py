"""Real programs on the terminal, in Chromium."""

import re
import sys

import pytest
from playwright.sync_api import expect

from tests.support.console import Terminal, answer, paste
from tests.support.processes import eventually
from tests.support.servers import mock_site

pytestmark = pytest.mark.slow

BARS = """
import sys, tqdm
outer = tqdm.tqdm(total=2, desc="outer", mininterval=0)
for _ in range(2):
    with tqdm.tqdm(total=2, desc="inner", mininterval=0, leave=False) as inner:
        for _ in range(2):
            sys.stdin.readline()
            inner.update()
    outer.update()
"""


def second_tab(terminal):
    page = terminal.page.context.new_page()
    page.goto(terminal.page.url)
    return Terminal(page)


def test_one_click_or_key_opens_a_login_shell_in_colour(terminal, page):
    terminal.open_shell().type(
        r"printf '%s %s \e[38;2;255;0;0mred\e[0m 😀é\n' $TERM $PROFILE" + "\n"
    )
    terminal.shows("^xterm-256color read red 😀é")
    expect(terminal.rows.get_by_text("red", exact=True)).to_have_css("color", "rgb(255, 0, 0)")
    terminal.type("exit\n")
    expect(terminal.badge).to_have_text("exit 0")
    expect(page.get_by_label("Command")).to_be_focused()
    for count, keys in enumerate(["Enter", "Control+Shift+Backquote"], 2):
        page.keyboard.press(keys)
        expect(page.locator(".session-list li")).to_have_count(count)
        terminal.shows(r"\A\$\Z")
    page.keyboard.press("Control+Shift+Enter")
    expect(page.get_by_label("Command")).to_be_focused()


def test_raw_keys_arrive_in_order(terminal, page, scratch):
    text = " ".join(map(str, range(100)))
    terminal.run(f"stty raw -echo; echo up; head -c {len(text) + 8} > keys").shows("^up")
    terminal.type(text)
    for key in ("Tab", "ArrowUp", "Control+c", "Alt+1", "Escape"):
        page.keyboard.press(key)
    expect(terminal.badge).to_have_text("exit 0")
    assert (scratch / "keys").read_bytes() == f"{text}\t\x1b[A\x03\x1b1\x1b".encode()


def test_vim_through_a_reload_and_a_second_tab(terminal, scratch):
    terminal.open_shell().type("echo before vim; vim -u DEFAULTS -n note.txt\n")
    terminal.shows(r'"note.txt" \[New')
    terminal.type("ifirst line\n")
    terminal.shows("-- INSERT --")
    terminal.reload()
    terminal.shows(r"\Afirst line\n\n~(\n~)+\n-- INSERT --")
    terminal.type("second")
    other = second_tab(terminal)
    other.shows(r"\Afirst line\nsecond\n~")
    other.type(" line")
    terminal.shows("^second line$")
    other.page.keyboard.press("Escape")
    other.type(":wq\n")
    terminal.shows(r"^before vim\n\$\Z")
    assert (scratch / "note.txt").read_text() == "first line\nsecond line\n"


def test_vim_is_right_even_when_its_start_is_no_longer_kept(terminal, page, scratch):
    (scratch / "note.txt").write_text("first line\n")
    terminal.open_shell().type("vim -u DEFAULTS -n note.txt\n")
    terminal.shows(r"\Afirst line")
    # Output that changes nothing on the screen, as hours of editing one corner would.
    noise = r"""call writefile([repeat("\e[m", 250000)], '/dev/tty', 'b') | echo 'do' . 'ne'"""
    terminal.type(f":{noise}\n")
    terminal.shows("^done")
    terminal.reload()
    terminal.shows(r"\Afirst line\n~")
    expect(page.get_by_text("Earlier output is no longer kept")).to_be_visible()
    paste(page, "pasted ", "Control+Shift+v")  # As keys, these would be commands.
    terminal.shows(r"\Apasted first line")
    terminal.type(":q!\n")
    terminal.shows(r"\A\$\Z")


def test_top_through_a_reload(terminal):
    terminal.run("top -d 60").shows(r"\Atop - ")
    terminal.reload()
    terminal.shows(r"\Atop - .*\nTasks:(.*\n)+ +PID USER")
    assert terminal.text().count("Tasks:") == 1
    terminal.type("q")
    expect(terminal.badge).to_have_text("exit 0")


def test_a_password_stays_hidden_through_a_reload(terminal, page, scratch):
    terminal.run("read -sp 'Password: ' word; echo $word > typed").shows("Password:")
    terminal.type("hunter")
    terminal.reload()
    terminal.type("two\n")
    expect(terminal.badge).to_have_text("exit 0")
    assert (terminal.text(), "hunter" in page.content()) == ("Password:", False)
    assert (scratch / "typed").read_text() == "huntertwo\n"


def test_nested_progress_bars_through_a_reload(terminal, scratch):
    (scratch / "bars.py").write_text(BARS)
    terminal.run(f"stty -echo; {sys.executable} bars.py").shows("inner: +0%")
    terminal.type("\n")
    terminal.shows(r"\Aouter: +0%.*\ninner: +50%.*\Z")
    terminal.reload()
    terminal.shows(r"\Aouter: +0%.*\ninner: +50%.*\Z")
    terminal.type("\n\n")
    terminal.shows(r"\Aouter: +50%.*\ninner: +50%.*\Z")


def test_the_size_follows_the_window_from_the_first_moment(terminal, page):
    def sizes(count):
        terminal.shows(rf"\A(\d+ \d+\n?){{{count}}}\Z")
        return [tuple(map(int, line.split())) for line in terminal.text().splitlines()]

    terminal.run("stty -echo; while stty size; do read; done")
    (first,) = sizes(1)
    eventually(lambda: len(terminal.lines()) == first[0])
    terminal.type("\n")
    assert sizes(2) == [first, first]
    page.set_viewport_size({"width": 900, "height": 500})
    eventually(lambda: len(terminal.lines()) < first[0])
    terminal.reload()
    terminal.type("\n")
    rows, columns = sizes(3)[-1]
    assert (rows, columns < first[1]) == (len(terminal.lines()), True)

    other = second_tab(terminal)
    other.type("\n")
    assert sizes(4)[-1] == first
    terminal.type("\n")
    assert sizes(5)[-1] == (rows, columns)


def test_a_query_is_answered_once_and_never_on_replay(terminal):
    terminal.run(r"printf '\e[c'; read -d c; echo; while read; do printf '\e[6n'; read -d R; done")
    terminal.shows(r"\A\^\[\[\?1;2c\Z")
    terminal.reload()
    other = second_tab(terminal)
    other.shows("1;2c")
    other.type("\n")
    other.shows("R")
    other.type("one")
    terminal.shows("one")
    terminal.type("two")
    terminal.shows("two")
    terminal.reload()
    terminal.type("end")
    terminal.shows(r"\A\^\[\[\?1;2c\n\n\^\[\[3;1Ronetwoend\Z")


def test_a_paste_is_bracketed_and_cannot_end_itself(terminal, page, scratch):
    terminal.open_shell()
    paste(page, "echo $((1+1))\n: \x1b[201~\necho $((2+2))\n")
    terminal.shows(r"\A\$ echo \$\(\(1\+1\)\)\n: \[201~\necho \$\(\(2\+2\)\)\Z")
    terminal.type("\n")
    terminal.shows("^2\n4$")

    large = "".join(f"😀 line {number}\n" for number in range(20_000))
    terminal.type("stty -echo; echo up; cat > pasted\n")
    terminal.shows("^up")
    paste(page, "x" * 5_000_000)
    expect(page.locator(".failed")).to_contain_text("Nothing was pasted")
    paste(page, large)
    eventually(lambda: (scratch / "pasted").read_bytes() == large.encode())


def test_a_selection_is_copied_but_output_cannot_write_the_clipboard(terminal, page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    terminal.run(r"echo copyme; read; printf '\e]52;c;ZXZpbA==\a'; echo tried; exec sleep 600")
    terminal.shows("copyme")
    page.locator(".xterm-screen").dblclick(position={"x": 10, "y": 8})
    page.keyboard.press("Control+c")
    terminal.type("\n")
    terminal.shows("tried")
    assert page.evaluate("navigator.clipboard.readText()") == "copyme"
    page.keyboard.press("Control+c")
    expect(terminal.badge).to_have_text("SIGINT")


def test_only_web_links_can_be_clicked(terminal, page):
    def click(row):
        box = terminal.rows.locator("> div").nth(row).bounding_box()
        page.mouse.move(box["x"] + 20, box["y"] + 5)
        page.mouse.click(box["x"] + 30, box["y"] + 6)

    questions = answer(page, accept=True)
    with mock_site(lambda _: (200, {}, "there")) as site:
        named = r"\e]8;;%s\aa named link\e]8;;\a\n"
        lines = rf"file:///etc/passwd\n{named}%s\n{named}"
        terminal.run(f"printf '{lines}' javascript:1 {site.origin}/a {site.origin}/b").shows("/a")
        click(0)
        click(1)
        for row, path in ((2, "/a"), (3, "/b")):
            with page.context.expect_page() as opened:
                click(row)
            opened.value.wait_for_url(site.origin + path)
            assert opened.value.evaluate("[opener, document.referrer]") == [None, ""]
    assert (len(page.context.pages), questions) == (3, [f"Open {site.origin}/b?"])


def test_leaving_a_flood_and_coming_back(terminal, page):
    terminal.run("yes").shows("^y")
    terminal.run("echo quiet").shows(r"\Aquiet\Z")
    page.get_by_role("link", name="yes").click()
    terminal.shows("^y")
    page.keyboard.press("Control+c")
    expect(terminal.badge).to_have_text("SIGINT")


def test_a_flood_goes_at_the_pages_pace(terminal, page, web):
    offsets = []

    def note_offsets(socket):
        socket.on("framereceived", lambda text: offsets.extend(re.findall(r'"offset":(\d+)', text)))

    terminal.run("read; seq 400000; read; yes")
    page.on("websocket", note_offsets)
    terminal.reload()
    terminal.type("\n")
    terminal.shows(r"^399999\n400000\Z")
    expect(page.get_by_text("Earlier output is no longer kept")).to_be_visible()

    # While the page cannot draw, the Host sends it no more than its window.
    page.evaluate("""() => {
        window.later = [];
        window.realTimeout = setTimeout;
        window.setTimeout = (task, ms) => ms ? realTimeout(task, ms) : later.push(task);
    }""")
    before = int(offsets[-1])
    terminal.type("\n")
    eventually(lambda: page.evaluate("later.length") and int(offsets[-1]) > before + 100_000)
    page.get_by_role("button", name="Interrupt").click()
    eventually(lambda: web.call("session/list")["sessions"][0]["exit"])
    expect(terminal.badge).to_have_text("SIGINT")
    assert int(offsets[-1]) < before + 400_000
    page.evaluate("window.setTimeout = realTimeout; later.forEach((task) => task())")
    terminal.shows("^y\ny$")
