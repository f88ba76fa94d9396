"""hostlatch's own lines among the tool's output."""

from functools import cache

from hostlatch.launch.printing import say


@cache
def say_once(note: str) -> None:
    say(note)
