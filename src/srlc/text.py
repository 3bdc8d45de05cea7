"""Plain-text tables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def text_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns padded to one width. Integers get separators and stand to the right."""
    rows = list(rows)
    numeric = [bool(rows) and isinstance(rows[0][place], int) for place in range(len(headings))]
    lines = [headings, *([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    layout = "  ".join(f"{{:{'>' if right else '<'}{width}}}" for right, width in zip(numeric, widths, strict=True))
    return "\n".join(layout.format(*line).rstrip() for line in lines)
