import shutil
import signal
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import hostlatch
from tests.support.console import Terminal, answer, enter, paste
from tests.support.processes import cli, eventually, is_alive

pytestmark = pytest.mark.slow


def commands(web):
    return [session["command"] for session in web.call("session/list")["sessions"]]


def test_remove_takes_one_session_and_asks_about_a_running_one(terminal, page, web):
    remove = page.get_by_role("button", name="Remove")
    for command in ("sleep 600", "echo one", "echo two"):
        terminal.run(command)
    expect(terminal.badge).to_have_text("exit 0")
    questions = answer(page, accept=False)
    remove.hover()
    page.mouse.down()
    page.mouse.up()
    terminal.shows("one")
    page.mouse.down(click_count=2)  # The second half of a double click, on the next Session.
    page.mouse.up(click_count=2)
    terminal.run("echo three").shows("three")
    assert (commands(web), questions) == (["sleep 600", "echo one", "echo three"], [])

    page.get_by_role("link", name="sleep 600").click()
    expect(terminal.badge).to_have_text("running")
    remove.click()
    assert (len(questions), len(commands(web))) == (1, 3)
    answer(page, accept=True)
    remove.dblclick()
    terminal.shows("three")
    assert commands(web) == ["echo one", "echo three"]


def test_jobs_that_outlive_their_command_are_shown_and_can_be_ended(terminal, page):
    terminal.run("timeout 600 sleep 600 & echo $!; read; (sleep 0.2; echo late) &")
    pid = int(terminal.shows(r"\d+")[0])
    terminal.type("\n")
    expect(terminal.badge).to_have_text("exit 0, jobs left")
    terminal.shows("late")
    questions = answer(page, accept=True)
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("No Sessions yet")).to_be_visible()
    assert (len(questions), is_alive(pid)) == (1, False)


def test_a_half_typed_line_never_becomes_the_next_command(terminal, page, web):
    terminal.run("read -sn 4 -p 'Password: '").shows("Password:")
    terminal.type("hunt")
    expect(page.get_by_role("button", name="Interrupt")).to_be_hidden()
    terminal.type("er2")
    expect(page.get_by_label("Command")).to_have_value("")


def test_three_pasted_lines_are_three_commands(terminal, page):
    page.get_by_label("Command").click()
    paste(page, "echo one\r\necho two\r\necho three")
    page.keyboard.press("Enter")
    terminal.shows(r"\Aone\ntwo\nthree\Z")
    page.get_by_label("Folder").fill("/no/such")
    enter(page, "Command", "ls")
    expect(page.locator(".run .failed")).to_contain_text("/no/such")
    expect(page.get_by_label("Command")).to_have_value("ls")


def test_what_happens_elsewhere_never_moves_this_tab(terminal, page, web):
    mine = web.call("session/create", command="cat", terminal=True)
    page.reload()
    terminal.type("half a li")
    web.call("session/create", command="sleep 600")
    expect(page.locator(".session-list li")).to_have_count(2)
    terminal.type("ne\n")
    terminal.shows(r"\Ahalf a line\nhalf a line\Z")
    web.call("session/remove", **mine)
    expect(page.get_by_text("This Session is gone")).to_be_visible()


def test_a_plain_session_from_the_api_is_shown_too(terminal, page, web):
    web.call("session/create", command="echo $TERM; echo '<b>two</b>'; read -s word; echo ${#word}")
    page.reload()
    terminal.shows(r"\Adumb\n<b>two</b>\Z")
    expect(page.locator(".session header")).to_contain_text("plain text")
    terminal.type("secret\n")
    terminal.shows(r"</b>\n6\Z")


def test_a_hang_a_restart_and_the_end_of_the_login_are_each_said(terminal, page, web, launch):
    status, alert = page.locator("#status"), page.get_by_role("alert")
    terminal.run("sleep 600")
    web.process.send_signal(signal.SIGSTOP)
    try:
        expect(status).to_have_text("Not answering")
    finally:
        web.process.send_signal(signal.SIGCONT)
    expect(status).to_have_text("Signed in")
    web.stop()
    expect(alert).to_contain_text("cannot be reached")
    launch("web", "--port", web.port)
    expect(page.get_by_text("The Host has restarted")).to_be_visible()
    expect(page.get_by_text("This Session is gone")).to_be_visible()
    terminal.run("echo $((1 + 1)) again").shows("2 again")
    expect(alert).to_be_hidden()
    cli("revoke")
    expect(alert).to_contain_text("Your login has ended")


def test_without_xterm_sessions_are_plain_and_the_view_says_what_to_do(page, launch, scratch):
    package = Path(hostlatch.__file__).parent
    shutil.copytree(package, scratch / "hostlatch", ignore=shutil.ignore_patterns("xterm"))
    page.goto(launch(env={"PYTHONPATH": scratch}).private_url)
    expect(page.get_by_text("install hostlatch again")).to_be_visible()
    expect(page.get_by_role("button", name="New terminal")).to_be_hidden()
    output = page.get_by_label("Output")
    Terminal(page).run(r"read -sp 'Word? ' word; printf '\n\e[31m10%%\r99%%\n%s' ${#word}; read")
    expect(output).to_contain_text("Word?")
    page.keyboard.type("secret\n")
    expect(output).to_have_text("Word? 99% 6", use_inner_text=True)
    page.keyboard.press("Control+c")
    expect(page.locator(".session .badge")).to_have_text("SIGINT")
    enter(page, "Command", "seq 300000")
    eventually(lambda: output.text_content().endswith("\n300000\n"))
    expect(page.get_by_text("Earlier output is no longer kept")).to_be_visible()


def test_on_windows_the_view_says_what_sessions_need(page, spawn):
    code = """import hostlatch
from hostlatch.host.services import sessions
sessions.IS_WINDOWS = True
hostlatch.serve(hostlatch.Host("web", console=True), port=0, open_browser=False)"""
    page.goto(spawn(sys.executable, "-c", code).private_url)
    expect(page.locator("main")).to_contain_text("Sessions need Linux or macOS")
