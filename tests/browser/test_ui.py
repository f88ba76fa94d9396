import sys

import pytest
from playwright.sync_api import expect

from tests.support.processes import ROOT, cli, eventually
from tests.support.servers import mock_provider


@pytest.fixture(autouse=True)
def no_script_errors(page):
    problems = []
    page.on("pageerror", problems.append)
    page.on("console", lambda m: "Content Security" in m.text and problems.append(m.text))
    yield
    assert problems == []


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def test_a_session_from_start_to_removal(page, web):
    page.goto(web.private_url)
    output = page.get_by_label("Output")
    enter(page, "Command", 'read name; echo "<b>hello</b> $name"; exec sleep 600')
    expect(page.get_by_label("Input")).to_be_focused()
    enter(page, "Input", "world")
    expect(output).to_contain_text("<b>hello</b> world")
    page.reload()
    expect(output).to_contain_text("<b>hello</b> world")
    page.get_by_label("Input").press("Control+c")
    expect(page.locator(".session .badge")).to_have_text("SIGINT")
    expect(page.get_by_label("Command")).to_be_focused()

    enter(page, "Command", r"printf '\033[3'; sleep .2; printf '1mred\033[0m\n10%%\r99%%\r\nend'")
    expect(output).to_have_text("red\n99%\nend", use_inner_text=True)
    enter(page, "Command", "seq 1500000")
    expect(page.locator(".session .badge")).to_have_text("exit 0")
    eventually(lambda: output.text_content().endswith("\n1500000\n"))
    assert len(output.text_content()) < 2_000_000

    page.get_by_label("Folder").fill("/no/such")
    enter(page, "Command", "ls")
    expect(page.locator(".run .failed")).to_contain_text("/no/such")
    for left in (2, 1, 0):
        page.get_by_role("button", name="Remove").click()
        expect(page.locator(".session-list li")).to_have_count(left)
    expect(page.get_by_text("No Sessions yet")).to_be_visible()


def test_credentials_models_and_settings(page, launch):
    tool = launch("serve", "tool:host")
    page.goto(tool.private_url)
    page.get_by_label("Command").press("Alt+3")
    page.get_by_label("Name", exact=True).fill("MY_KEY")
    enter(page, "Value", "sk-typed")
    expect(page.locator(".rows")).to_contain_text("MY_KEY")
    assert "sk-typed" not in page.content()

    page.get_by_role("link", name="Models").click()
    with mock_provider() as provider:
        page.get_by_label("Base URL").fill(provider.origin)
        enter(page, "Credential name", "MY_KEY")
        expect(page.locator(".rows li")).to_have_text(["small-1", "<b>big</b>"])
    assert provider.requests[0].headers["Authorization"] == "Bearer sk-typed"
    page.get_by_role("button", name="Discover").click()
    expect(page.locator(".failed")).to_contain_text("Cannot reach")

    page.get_by_role("link", name="Settings").click()
    enter(page, "Login lifetime (days)", "0")
    expect(page.locator(".failed")).to_contain_text("not a valid cookie lifetime")
    page.get_by_label("loud").check()
    page.get_by_label("sizes").fill("[1, 2]")
    enter(page, "greeting", "hi")
    expect(page.get_by_text("Saved.")).to_be_visible()
    saved = tool.call("settings/describe")["namespaces"][1]["value"]
    assert saved == {"greeting": "hi", "loud": True, "sizes": [1, 2]}


def test_the_page_outlasts_a_restart_and_says_when_the_login_ends(page, launch):
    web = launch()
    page.goto(web.private_url)
    enter(page, "Command", "sleep 600")
    expect(page.locator(".session .badge")).to_have_text("running")
    web.stop()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    launch("web", "--port", web.port)
    expect(page.get_by_text("No Sessions yet")).to_be_visible()
    enter(page, "Command", "echo $((1 + 1)) again")
    expect(page.get_by_label("Output")).to_contain_text("2 again")
    expect(page.get_by_role("alert")).to_be_hidden()
    cli("revoke")
    expect(page.get_by_role("alert")).to_contain_text("Your login has ended")


def test_the_client_library(page, launch):
    tool = launch("serve", "tool:host")
    page.goto(tool.private_url)
    page.get_by_label("Command").wait_for()

    def run(body):
        imported = "const { call, stream } = await import('/hostlatch.js');"
        return page.evaluate(f"async () => {{ {imported} {body} }}")

    code = ".catch((error) => error.code)"
    assert run("return call('tool/move', { point: { x: 1 } })") == {"x": 2, "y": 0}
    assert run(f"return call('tool/fail', {{ how: 'politely' }}){code}") == "tool/no"
    assert run(f"return call('no/such'){code}") == "not-found"
    assert run("return Array.fromAsync(stream('tool/count', { to: 3 }))") == [0, 1, 2]
    assert run(f"return stream('tool/count', {{ fail: true }}).next(){code}") == "gateway/internal"
    run("for await (const item of stream('tool/count', { to: 1e12 })) break;")
    aborted = "stream('tool/count', {}, { signal: AbortSignal.timeout(100) })"
    assert run(f"return Array.fromAsync({aborted})") == []
    run("window.unread = stream('tool/count', { to: 1e12, size: 1e6 })")
    eventually(lambda: tool.call("tool/state")["ran"].count("count") == 5)
    eventually(lambda: tool.call("tool/state")["open"] == 0)
    assert run(f"return Array.fromAsync(unread){code}") == "overflow"

    run(f"window.pending = stream('tool/count').next(){code}")
    cli("revoke")
    assert run("return pending") == "unauthorized"
    assert run(f"return stream('tool/count').next(){code}") == "unauthorized"


def test_the_example(page, spawn):
    code = "import notes, hostlatch; hostlatch.serve(notes.host, port=0, open_browser=False)"
    page.goto(spawn(sys.executable, "-c", code, cwd=ROOT / "examples" / "notes").private_url)
    page.get_by_label("Note").wait_for()
    page.wait_for_load_state()
    enter(page, "Note", "<i>milk</i>")
    expect(page.locator("li")).to_have_text(["<i>milk</i>"])
