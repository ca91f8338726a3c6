"""The table and the chart of benchmark.peers."""

from pathlib import Path
from statistics import geometric_mean
from typing import Any

from matplotlib.figure import Figure

Row = dict[str, Any]

_PEERS = ["torch.compile", "eager", "ORT dense", "ORT varlen"]


def _compare(row: Row, prefixes: list[str]) -> float:
    """Returns the best time among those contenders, over ccv's."""
    seconds: dict[str, float] = {k: v["seconds"] for k, v in row["timings"].items()}
    best = min(seconds[name] for name in seconds if name.startswith(tuple(prefixes)))
    return best / seconds["ccv"]


def _group_by_threads(rows: list[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        title = f"{row['threads']} thread{'s' if row['threads'] > 1 else ''}"
        groups.setdefault(title, []).append(row)
    return groups


def format_row(row: Row) -> str:
    ours = row["timings"]["ccv"]
    cells = [
        row["name"],
        f"{ours['seconds'] * 1e6:.1f}",
        f"{ours['spread']:.0%}",
        f"{1 / _compare(row, ['copy']):.1f}",
        *(f"{_compare(row, [peer]):.1f}" for peer in _PEERS),
    ]
    return f"| {' | '.join(cells)} |"


def format_tables(rows: list[Row]) -> str:
    lines = []
    for title, group in _group_by_threads(rows).items():
        headings = [title, "ccv, µs", "Spread", "ccv ÷ copy"]
        headings += [f"{peer} ÷ ccv" for peer in _PEERS]
        leads = [_compare(row, _PEERS) for row in group]
        lines += [
            f"| {' | '.join(headings)} |",
            f"| --- |{' ---: |' * (len(headings) - 1)}",
            *map(format_row, group),
            "",
            f"Fastest peer ÷ ccv: geometric mean {geometric_mean(leads):.2f}, "
            f"least {min(leads):.2f}.",
            "",
        ]
    return "\n".join(lines)


def draw_chart(rows: list[Row], path: Path) -> None:
    groups = _group_by_threads(rows)
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    width = 0.8 / len(groups)
    for index, (title, group) in enumerate(groups.items()):
        places = [place - 0.4 + (index + 0.5) * width for place in range(len(group))]
        axes.bar(places, [_compare(row, _PEERS) for row in group], width, label=title)
        names = [row["name"] for row in group]
        axes.set_xticks(range(len(names)), names, rotation=60, ha="right")
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_ylabel("Fastest peer's time ÷ ccv's")
    axes.legend()
    figure.savefig(path, dpi=100)
