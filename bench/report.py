"""Interleaved sampling, and tables."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import TypeVar

T = TypeVar("T")

COMPARISON = ("Measure", "hostlatch", "Peer", "Ratio", "Goal")


def interleaved(rounds: int, *samplers: Callable[[], T]) -> list[list[T]]:
    """Return each sampler's results. They take turns, so a noisy minute hits them all."""
    results: list[list[T]] = [[] for _ in samplers]
    for number in range(rounds):
        for index in range(len(samplers))[:: -1 if number % 2 else 1]:
            results[index].append(samplers[index]())
    return results


def print_head(*titles: str) -> None:
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def figure(value: float, unit: str) -> str:
    digits = 0 if value >= 100 else 1 if value >= 1 else 2
    return f"{value:,.{digits}f}{unit}"


def compare(
    measure: str, ours: Sequence[float], theirs: Sequence[float], unit: str, goal: float = 0
) -> None:
    """The ratio is the median over the rounds. Above 1 always means that hostlatch is ahead."""
    ratios = [a / b if unit.endswith("/s") else b / a for a, b in zip(ours, theirs, strict=True)]
    ratio = median(ratios)
    verdict = f"{goal:g}x: {'met' if ratio >= goal else '**missed**'}" if goal else ""
    shown = f"{ratio:.{1 if ratio >= 2 else 2}f}x"
    print_row(measure, figure(median(ours), unit), figure(median(theirs), unit), shown, verdict)
