"""Settings, credentials and models, and the page around them."""

import pytest
from playwright.sync_api import expect

from hostlatch.credentials.file import FileCredentials
from tests.support.console import answer, enter, paste
from tests.support.servers import mock_provider

pytestmark = pytest.mark.slow

PASTED_KEY = "hf_AbCdEfGhIjKlMnOpQrStUvWxYzAbCdEfGh"


def view(page, server, name):
    page.goto(server.private_url)
    page.get_by_role("link", name=name).click()
    return page


def save(page, namespace="connection"):
    card = page.get_by_role("region", name=namespace)
    card.get_by_role("button", name="Save").click()
    return card.get_by_role("status")


def values(server, position=0):
    return server.call("settings/describe")["namespaces"][position]["value"]


def test_the_form_shows_what_the_host_holds(page, launch):
    tool = launch("serve", "typed:host")
    view(page, tool, "Settings")
    expect(page.locator("nav a")).to_have_text(["Settings", "Credentials"])
    expect(page.get_by_label("enabled")).to_be_checked()
    expect(page.get_by_label("label")).to_have_value("default")
    expect(page.get_by_label("level")).to_have_value("high")
    page.get_by_label("enabled").uncheck()
    page.get_by_label("level").select_option("low")
    for label, text in {"limit": "", "retries": "", "label": "", "item": '{"count": 4}'}.items():
        page.get_by_label(label).fill(text)
    expect(save(page, "options")).to_have_text("Saved.")
    changed = {"enabled": False, "limit": None, "retries": 2, "label": None, "level": "low"}
    assert values(tool, 1).items() >= (changed | {"item": {"text": "none", "count": 4}}).items()
    expect(page.get_by_label("retries")).to_have_value("2")
    page.get_by_label("limit").fill("1.5")
    expect(page.get_by_text("Saved.")).to_be_hidden()
    expect(save(page, "options")).to_contain_text("limit")
    page.reload()
    expect(page.get_by_label("limit")).to_have_value("")


def test_a_stale_save_loses_nothing(page, web, home):
    hosts = view(page, web, "Settings").get_by_label("Trusted hosts")
    other = view(page.context.new_page(), web, "Settings")
    hosts.fill("mine")
    page.get_by_label("Login lifetime").fill("50")
    other.get_by_label("Trusted hosts").fill("theirs\nold")
    other.get_by_label("Login lifetime").fill("40")
    expect(save(other)).to_have_text("Saved.")
    expect(save(page)).to_contain_text("Yours would replace 40 in “Login lifetime (days)”")
    expect(hosts).to_have_value("theirs\nold\nmine")

    hosts.fill("theirs\nmine")
    file = home / "hostlatch-settings.yaml"
    file.write_text(f"{file.read_text()}    - by-hand\n")
    save(page)
    expect(hosts).to_have_value("theirs\nby-hand\nmine")
    expect(save(page)).to_have_text("Saved.")
    assert values(web) == {"cookieMaxAgeDays": 50, "trustedHosts": ["theirs", "by-hand", "mine"]}


@pytest.mark.parametrize("lifetime", ["45", ""])
def test_a_lifetime_that_ends_this_login_asks_first(page, web, lifetime):
    web.call("settings/update", ns="connection", patch={"cookieMaxAgeDays": 60})
    field = view(page, web, "Settings").get_by_label("Login lifetime")
    questions = answer(page, accept=False)
    for harmless in ("90", "60"):
        field.fill(harmless)
        expect(save(page)).to_have_text("Saved.")
    field.fill(lifetime)
    expect(save(page)).to_have_text("Not saved.")
    assert (len(questions), values(web)["cookieMaxAgeDays"]) == (1, 60)
    answer(page, accept=True)
    save(page)
    for _ in range(2):
        with page.expect_response(lambda response: response.status == 401):
            pass
    expect(page.get_by_role("alert")).to_contain_text("because you shortened the login lifetime")


def test_removing_the_host_in_use_asks_first(page, web):
    web.call("settings/update", ns="connection", patch={"trustedHosts": ["demo.test"]})
    page.goto(web.url.replace("127.0.0.1", "demo.test"))
    page.get_by_role("link", name="Settings").click()
    questions = answer(page, accept=True)
    page.get_by_label("Trusted hosts").fill(f"demo.test:{web.port}")
    expect(save(page)).to_have_text("Saved.")
    assert questions == []
    page.get_by_label("Trusted hosts").fill("")
    save(page)
    expect(page.get_by_role("alert")).to_contain_text(
        f"demo.test:{web.port} is no longer a trusted"
    )
    assert "locks this page out" in questions[0]


def test_storing_replacing_and_removing_a_key(page, web, home):
    name = view(page, web, "Credentials").get_by_label("Name", exact=True)
    said = page.locator(".outcome:not(:empty)")

    def store(ref, value):
        name.fill(ref)
        page.get_by_label("Value").focus()
        paste(page, value)
        page.keyboard.press("Enter")

    pem = "-----BEGIN KEY-----\nabc\n-----END KEY-----\n"
    store("PEM", pem)
    expect(said).to_have_text(["Stored PEM."])
    expect(page.get_by_label("Value")).to_have_css("-webkit-text-security", "disc")
    answer(page, accept=False)
    store("PEM", "sk-typed\n")
    expect(said).to_have_text(["Kept the old PEM."])
    assert FileCredentials(home).refs() == {"PEM": pem}
    answer(page, accept=True)
    page.get_by_role("button", name="Store").click()
    expect(said).to_have_text(["Replaced PEM."])
    assert FileCredentials(home).refs() == {"PEM": "sk-typed"}
    page.get_by_role("button", name="Remove PEM").click()
    expect(said).to_have_text(["Removed PEM."])

    store(PASTED_KEY, "HF_TOKEN")
    expect(said).to_contain_text(["looks like a key"])
    expect(name).to_have_value("")
    assert (FileCredentials(home).refs(), PASTED_KEY in page.content()) == ({}, False)


def test_discovering_models_and_the_form_keeps_its_text(page, web):
    base_url, name = page.get_by_label("Base URL"), page.get_by_label("Credential name")
    view(page, web, "Models")
    with mock_provider() as provider:
        base_url.fill(provider.origin)
        enter(page, "Credential name", PASTED_KEY)
        expect(page.locator(".failed")).to_contain_text("looks like a key")
        expect(name).to_have_value("")
        enter(page, "Credential name", "MY_KEY")
        expect(page.locator(".failed")).to_contain_text("is not set")
        name.press("Alt+3")
        page.get_by_label("Name", exact=True).fill("MY_KEY")
        enter(page, "Value", "sk-typed")
        expect(page.locator(".rows")).to_contain_text("MY_KEY")
        page.get_by_role("link", name="Models").click()
        page.get_by_role("button", name="Discover").click()
        expect(page.locator(".rows li")).to_have_text(["small-1", "<b>big</b>"])
    assert [each.headers["Authorization"] for each in provider.requests] == ["Bearer sk-typed"]
    page.reload()
    expect(base_url).to_have_value(provider.origin)
    expect(name).to_have_value("MY_KEY")
    page.get_by_role("button", name="Discover").click()
    expect(page.locator(".failed")).to_contain_text("Cannot reach")


def test_every_view_works_at_a_nested_path_on_a_phone(terminal, page, web):
    page.get_by_label("Command").wait_for()
    page.set_viewport_size({"width": 340, "height": 640})
    page.goto(web.private_url.partition("?")[0] + "a/deep/link")
    web.call("credentials/set", ref="A_VERY_LONG_NAME_" * 5, value="x")
    terminal.run("echo on a phone; sleep 600").shows("^on a phone")
    sticking_out = """[...document.querySelectorAll("main :is(button, input, textarea), nav a")]
        .filter((node) => node.getBoundingClientRect().right > innerWidth).length"""
    for name, label in [
        ("Sessions", "Command"),
        ("Settings", "Trusted hosts"),
        ("Credentials", "Value"),
        ("Models", "Base URL"),
    ]:
        page.get_by_role("link", name=name, exact=True).click()
        page.get_by_label(label).wait_for()
        assert page.evaluate(sticking_out) == 0, name
