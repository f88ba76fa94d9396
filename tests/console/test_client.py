"""hostlatch.js, and the example that uses it."""

import sys

import pytest
from playwright.sync_api import expect

from tests.support.console import enter
from tests.support.processes import ROOT, cli, eventually

pytestmark = pytest.mark.slow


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


def test_the_example_keeps_its_notes_and_typed_text_through_a_restart(page, spawn):
    def start(port):
        code = (
            f"import notes, hostlatch; hostlatch.serve(notes.host, port={port}, open_browser=False)"
        )
        return spawn(sys.executable, "-c", code, cwd=ROOT / "examples" / "notes")

    first = start(0)
    page.goto(first.private_url)
    note, status = page.get_by_label("Note"), page.locator("p")
    note.wait_for()
    page.wait_for_load_state()
    enter(page, "Note", "<i>milk</i>")
    expect(page.locator("li")).to_have_text(["<i>milk</i>"])
    first.stop()
    expect(status).to_have_text("Reconnecting…")
    enter(page, "Note", "eggs")
    expect(page.locator("output")).to_contain_text("cannot be reached")
    start(first.port)
    expect(status).to_be_empty()
    note.press("Enter")
    expect(page.locator("li")).to_have_text(["<i>milk</i>", "eggs"])
    expect(note).to_have_value("")
    page.reload()
    expect(page.locator("li")).to_have_text(["<i>milk</i>", "eggs"])
    cli("revoke")
    expect(status).to_have_text("The login has ended.")
