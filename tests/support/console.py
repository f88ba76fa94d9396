"""Using the built-in UI as a person would."""

import re

from playwright.sync_api import expect

from tests.support.processes import eventually


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def paste(page, text, keys="Control+v"):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
    page.keyboard.press(keys)


def answer(page, *, accept):
    """Answer every question from now on. The returned list fills with their texts."""
    questions = []

    def reply(dialog):
        questions.append(dialog.message)
        dialog.accept() if accept else dialog.dismiss()

    if earlier := getattr(page, "answering", None):
        page.remove_listener("dialog", earlier)
    page.answering = reply
    page.on("dialog", reply)
    return questions


class Terminal:
    def __init__(self, page):
        self.page = page
        self.rows = page.locator(".session .xterm-rows")
        self.badge = page.locator(".session .badge")

    def run(self, command):
        before = self.page.url
        enter(self.page, "Command", command)
        self.page.wait_for_url(lambda url: url != before and "#sessions/" in url)
        return self

    def open_shell(self):
        self.page.get_by_role("button", name="New terminal").click()
        self.shows(r"[$#]$")
        return self

    def lines(self):
        texts = self.rows.locator("> div").all_text_contents()
        return [text.replace("\xa0", " ").rstrip() for text in texts]

    def text(self):
        return "\n".join(self.lines()).strip()

    def shows(self, pattern):
        try:
            return eventually(lambda: re.search(pattern, self.text(), re.MULTILINE), 20)
        except AssertionError:
            raise AssertionError(f"no {pattern!r} on this screen:\n{self.text()}") from None

    def type(self, text):
        expect(self.page.get_by_label("Terminal input")).to_be_focused()
        self.page.keyboard.type(text)

    def reload(self):
        self.page.reload()
        expect(self.page.get_by_label("Terminal input")).to_be_focused()
