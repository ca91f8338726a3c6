"""The tables and the chart of benchmark.peers."""

from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from matplotlib.figure import Figure

Row = dict[str, Any]

# ccv's columns, and the groups of contenders of which each shows the fastest.
_OURS = {
    "ccv own": ["ccv own", "ccv tensors"],
    "ccv best": ["ccv own", "ccv tensors", "ccv packed"],
    "ccv tensors": ["ccv tensors"],
}
_LAYOUTS = ["ccv own", "ccv best"]
_KINDS: dict[str, Callable[[Row], bool]] = {
    "K up to 7": lambda row: row["taps"] <= 7,
    "K from 8 to 16": lambda row: 7 < row["taps"] <= 16,
    "K from 17, prefill": lambda row: row["taps"] > 16 and not row["is_decode"],
    "K from 17, decode": lambda row: row["taps"] > 16 and row["is_decode"],
    "All": lambda row: True,
}


def get_group(contender: str) -> str:
    """Strips the variant from a contender's name."""
    return contender.partition(":")[0]


def _list_peers(row: Row) -> list[str]:
    groups = dict.fromkeys(map(get_group, row["timings"]))
    return [group for group in groups if not group.startswith(("ccv", "copy"))]


def _find_fastest(row: Row, groups: list[str]) -> str:
    names: list[str] = [name for name in row["timings"] if get_group(name) in groups]
    return min(names, key=lambda name: row["timings"][name]["seconds"])


def _get_time(row: Row, groups: list[str]) -> float:
    return float(row["timings"][_find_fastest(row, groups)]["seconds"])


def _compute_lead(row: Row, layout: str) -> float:
    return _get_time(row, _list_peers(row)) / _get_time(row, _OURS[layout])


def _group_by_threads(rows: list[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        title = f"{row['threads']} thread{'s' if row['threads'] > 1 else ''}"
        groups.setdefault(title, []).append(row)
    return groups


def _format_table(lines: Iterable[dict[str, str]], align: str = "---:") -> str:
    """Each line maps headings to cells."""
    first, *others = lines
    rule = ["---", *[align] * (len(first) - 1)]
    table = [first.keys(), rule, *(line.values() for line in [first, *others])]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in table)


def _list_times(row: Row) -> dict[str, str]:
    columns = _OURS | {name: [name] for name in ["copy", *_list_peers(row)]}
    spread = row["timings"][_find_fastest(row, _OURS["ccv best"])]["spread"]
    return {
        "Workload": row["name"],
        **{name: f"{_get_time(row, columns[name]) * 1e6:.1f}" for name in columns},
        "Spread": f"{spread:.0%}",
        **{f"Fastest peer ÷ {n}": f"{_compute_lead(row, n):.2f}" for n in _LAYOUTS},
    }


def _list_winners(row: Row) -> dict[str, str]:
    columns = {"ccv best": _OURS["ccv best"], "Fastest peer": _list_peers(row)}
    return {"Workload": row["name"]} | {
        name: _find_fastest(row, groups) for name, groups in columns.items()
    }


def _summarize(kind: str, rows: list[Row]) -> dict[str, str]:
    cells = {"Fastest peer ÷ ccv": kind}
    for layout in _LAYOUTS:
        leads = {row["name"]: _compute_lead(row, layout) for row in rows}
        least = min(leads, key=leads.__getitem__)
        cells[f"{layout}, geometric mean"] = f"{geometric_mean(leads.values()):.2f}"
        cells[f"{layout}, least"] = f"{leads[least]:.2f} ({least})"
    return cells


def format_progress(row: Row) -> str:
    return ", ".join(f"{name}: {cell}" for name, cell in _list_times(row).items())


def format_tables(rows: list[Row]) -> str:
    parts = []
    for title, group in _group_by_threads(rows).items():
        kinds = {kind: list(filter(_KINDS[kind], group)) for kind in _KINDS}
        parts += [
            f"## {title}: the fastest variants\n",
            _format_table(map(_list_winners, group), align="---"),
            f"## {title}: times in µs\n",
            _format_table(map(_list_times, group)),
            f"## {title}: summary\n",
            _format_table(
                _summarize(kind, some) for kind, some in kinds.items() if some
            ),
        ]
    return "\n".join(parts)


def draw_chart(rows: list[Row], path: Path) -> None:
    groups = _group_by_threads(rows)
    figure = Figure(figsize=(12, 1.5 + 2.5 * len(groups)), layout="constrained")
    panels = figure.subplots(len(groups), sharex=True, squeeze=False)[:, 0]
    for axes, (title, group) in zip(panels, groups.items(), strict=True):
        for shift, layout in zip((-0.2, 0.2), _LAYOUTS, strict=True):
            places = [place + shift for place in range(len(group))]
            leads = [_compute_lead(row, layout) for row in group]
            axes.bar(places, leads, 0.4, label=layout)
        names = [row["name"] for row in group]
        axes.set_xticks(range(len(names)), names, rotation=60, ha="right")
        axes.axhline(1, color="black", linewidth=0.8)
        axes.set(title=title, ylabel="Fastest peer's time ÷ ccv's")
    panels[0].legend()
    figure.savefig(path, dpi=100)
