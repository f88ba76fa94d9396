"""The manual's code blocks."""

import re

from tests.support.processes import ROOT


def blocks(page):
    """Return each block's language and code."""
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def by_first_line(*pages):
    found = [code for page in pages for _, code in blocks(page)]
    titled = {code.partition("\n")[0]: code for code in found}
    assert len(titled) == len(found), "two blocks begin with the same line"
    return titled


def file_name(code):
    """A block that is a file begins with a comment that names it."""
    named = re.match(r"(?:#|//) ([\w./]+\.(?:py|js))$", code, re.MULTILINE)
    return named and named[1]


def write_files(folder, codes):
    for code in codes:
        if name := file_name(code):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(code)
