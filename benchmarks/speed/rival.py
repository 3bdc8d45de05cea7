"""Whole processes, from files to files, against the reference PSL."""

from statistics import median

from .bench import Bench, megabytes, row, seconds, table
from .processes import run_srlc
from .scoring import OBJECTIVE_SLACK, VIOLATION_SLACK, score_folders
from .shapes import SHAPES


def start(bench: Bench) -> None:
    config = bench.race_config("ratings", bench.workloads.SIZES["ratings"]["small"])
    theirs = median(bench.reference.infer(config, config.parent / "reference").seconds for _ in range(3))
    note = f"Medians. The reference's smallest run, small `ratings`, takes {seconds(theirs)}."
    table("Start-up", note, "Command", "Time", "Share of the reference's run")
    rules = bench.folder / "rules.psl"
    rules.write_text("1: Similar(I, J) & Rating(U, I) -> Rating(U, J) ^2\n0.1: !Rating(U, I) ^2\n")
    for label, *arguments in (("srlc --help", "--help"), ("srlc compile rules.psl", "compile", rules)):
        ours = median(run_srlc(*arguments).seconds for _ in range(7))
        row(f"`{label}`", seconds(ours), f"{ours / theirs:.2f}")


def shapes(bench: Bench) -> None:
    note = "Whole processes at default settings."
    if patience := bench.options.patience:
        note += f" The reference is stopped at {patience:g} times srlc's time; its figures are then lower bounds."
    _race(bench, "Awkward shapes", note, bench.options.size, patience)


def answers(bench: Bench) -> None:
    note = "The same shapes, small enough for the reference to finish. Both answers are scored on the ground program."
    _race(bench, "Answers on the awkward shapes", note, bench.options.size // 50, 0)


def _race(bench: Bench, title: str, note: str, size: int, patience: float) -> None:
    reference = bench.reference
    columns = "Shape", "Potentials", "Iterations", "srlc", "Reference", "Ratio", "Objective (violation)", "Reference's"
    table(title, note, *columns)
    for name in bench.options.shape:
        config = bench.config(SHAPES[name], size)
        folders = config.parent / "srlc", config.parent / "reference"
        ours = run_srlc("infer", config, "--output", folders[0], "--json")
        theirs = reference.infer(config, folders[1], patience * ours.seconds)
        scores = score_folders(config, *folders[: 1 + theirs.finished])
        texts = [f"{objective:.7g} ({violation:.0e})" for objective, violation in scores] + ["stopped"]
        if not scores[0][1] <= VIOLATION_SLACK:
            texts[0] += ", **infeasible**"
        elif not scores[0][0] <= scores[-1][0] * (1 + OBJECTIVE_SLACK):
            texts[0] += ", **higher**"
        if theirs.finished and scores[1][1] > VIOLATION_SLACK:
            texts[1] += ", infeasible"
        bound = "" if theirs.finished else "> "
        row(
            name,
            ours.summary["potentials"],
            ours.summary["iterations"],
            f"{seconds(ours.seconds)}, {megabytes(ours.megabytes)}",
            f"{bound}{seconds(theirs.seconds)}, {megabytes(theirs.megabytes)}",
            f"{bound}{theirs.seconds / ours.seconds:.1f}x",
            *texts[:2],
        )
