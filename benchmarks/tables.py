"""Results as Markdown."""

from collections.abc import Iterable, Sequence


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n" + "| --- " * len(header) + "|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
