"""What `compare` prints."""

import sys
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from kpiwatch.changes import Comparison
from kpiwatch.changes.comparison import UNCHANGED, UNKNOWN
from kpiwatch.cli.terminal import Terminal
from kpiwatch.incidents.sentences import number

TOP_CHANGES = 15
_FIGURES = ("Verdict", "Before", "After", "Expected", "Net change")


def show_comparison(comparison: Comparison, out: Path | None) -> None:
    terminal = Terminal(sys.stdout)
    for title, (start, end) in (("Before", comparison.before), ("After ", comparison.after)):
        terminal.say((title, "bold"), f" {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}")
    for note in comparison.notes[-2:]:
        terminal.prose(note, 0)
    titles = {"changed": "The changed elements together", "untouched": "The others together"}
    for (group,), rows in comparison.groups.group_by("group", maintain_order=True):
        title = titles.get(group, "All elements together")
        _show_changes(
            terminal, title + (", not net" if group != "changed" else ""), rows.drop("group")
        )
    if "changed" not in comparison.elements.columns:
        _show_changes(terminal, "By element", comparison.elements)
    else:
        _show_changes(terminal, "Each changed element", comparison.elements.filter("changed"))
        _show_changes(terminal, "Each of the others", comparison.elements.filter(changed=False))
    terminal.say()
    wrote = f"Wrote comparison.csv and comparison_groups.csv to {out}"
    terminal.say(wrote if out else "--out or --json gives every row.")


def _show_changes(terminal: Terminal, title: str, rows: pl.DataFrame) -> None:
    if rows.is_empty():
        return
    counts = rows["verdict"].value_counts().sort("verdict").rows()
    terminal.say()
    terminal.say((title, "bold"), ": ", ", ".join(f"{n:,} {verdict}" for verdict, n in counts))
    found = rows.filter(~pl.col("verdict").is_in([UNCHANGED, UNKNOWN]))
    if found.height:
        heading = ("Element", "KPI") if "element" in rows.columns else ("KPI",)
        terminal.table((*heading, *_FIGURES), _lines(found.head(TOP_CHANGES)))


def _lines(rows: pl.DataFrame) -> Iterator[list[str]]:
    for row in rows.iter_rows(named=True):
        names = [row[key] for key in ("element", "kpi", "verdict") if key in row]
        values = [row[key] for key in ("before", "after", "expected")]
        change = ("+" if row["net_change"] > 0 else "") + number(row["net_change"])
        percent = f" ({row['net_percent']:+,.1f}%)" if row["net_percent"] is not None else ""
        yield [
            *names,
            *(f"{v:.4g}" if abs(v) < 1000 else number(v) for v in values),
            change + percent,
        ]
