"""Matplotlib figures as images inside the page. Each holds a bounded number of points, whatever the data's size."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from srlc.runtime.field import Floats
from srlc.runtime.metrics import Flags, found_so_far

BLUE, ORANGE, GREY = "#2b6cb0", "#dd6b20", "#9aa5b1"
_CURVE_POINTS = 400
_CALIBRATION_BINS = 10
_LABEL_LENGTH = 60


@dataclass(frozen=True)
class Chart:
    title: str
    svg: bytes

    def html(self) -> str:
        return f'<img alt="{escape(self.title)}" src="data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}">'


def _axes(x: str, y: str, size: tuple[float, float] = (3.2, 2.6)) -> Any:
    axes = Figure(size, layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    axes.set_xlabel(x, fontsize=9)
    axes.set_ylabel(y, fontsize=9)
    return axes


def _chart(axes: Any, title: str) -> Chart:
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
    return Chart(title, image.getvalue())


def histogram(title: str, values: Floats, name: str = "value", span: tuple[float, float] | None = (0, 1)) -> Chart:
    axes = _axes(name, "count")
    axes.stairs(*np.histogram(values if span is None else values.clip(*span), 25, span), fill=True, color=BLUE)
    return _chart(axes, title)


def convergence(iterations: Sequence[int], series: Mapping[str, Sequence[float]]) -> Chart:
    axes = _axes("iterations", "")
    for (name, values), colour in zip(series.items(), (BLUE, ORANGE), strict=False):
        axes.plot(iterations, np.maximum(values, 1e-16), "o-", color=colour, label=name, markersize=3)
    axes.set_yscale("log")
    axes.minorticks_off()
    axes.legend(fontsize=8, frameon=False)
    return _chart(axes, "Convergence")


def bars(title: str, labels: Sequence[str], values: Sequence[float]) -> Chart:
    axes = _axes("", "", (8, 0.8 + 0.25 * len(labels)))
    axes.barh(range(len(labels)), values, color=[BLUE if value > 0 else ORANGE for value in values])
    short = [label if len(label) <= _LABEL_LENGTH else label[: _LABEL_LENGTH - 1] + "…" for label in labels]
    axes.set_yticks(range(len(labels)), short, parse_math=False)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.invert_yaxis()
    return _chart(axes, title)


def _unit_square(
    title: str, x: str, y: str, curve: tuple[Floats, Floats], chance: Sequence[float], style: str
) -> Chart:
    axes = _axes(x, y)
    axes.plot((0, 1), chance, "--", color=GREY, linewidth=1)
    axes.plot(*curve, style, color=BLUE, markersize=4)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return _chart(axes, title)


def ranking_curves(truth: Flags, scores: Floats) -> list[Chart]:
    """ROC and precision-recall, if there are both classes."""
    if truth.all() or not truth.any():
        return []
    found = found_so_far(truth, scores)
    # Even steps in rank and in recall, so that a rare class keeps its detail.
    steps = np.linspace(0, 1, _CURVE_POINTS // 2)
    taken = np.unique(
        np.r_[steps * len(truth), np.searchsorted(found, steps * found[-1])].astype(int).clip(0, len(truth))
    )
    recall, alarms = found[taken] / found[-1], (taken - found[taken]) / (len(truth) - found[-1])
    precision = recall[1:], found[taken[1:]] / taken[1:]
    return [
        _unit_square("ROC", "false positive rate", "true positive rate", (alarms, recall), (0, 1), "-"),
        _unit_square("Precision-recall", "recall", "precision", precision, [truth.mean()] * 2, "-"),
    ]


def calibration(truth: Floats, values: Floats) -> Chart:
    bins = np.minimum((values * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    counts = np.bincount(bins)
    x, y = (np.bincount(bins, numbers)[counts > 0] / counts[counts > 0] for numbers in (values, truth))
    return _unit_square("Calibration", "mean predicted value", "mean true value", (x, y), (0, 1), "o-")
