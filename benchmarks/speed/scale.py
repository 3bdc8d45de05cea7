"""More data, more threads, and a program that fills the machine."""

from pathlib import Path
from statistics import median

from .bench import Bench, megabytes, row, seconds, table
from .processes import run_srlc, run_stages

_POTENTIALS_PER_RECORD = 385  # of `dedupe`, at least
_REPEATS = 3


def _median_run(config: Path, threads: int) -> dict[str, float]:
    runs = [run_stages("iterate", config, config.parent, threads) for _ in range(_REPEATS)]
    figures = [{**run.summary, "peak": run.megabytes} for run in runs]
    return {name: median(own[name] for own in figures) for name in figures[0]}


def scaling(bench: Bench) -> None:
    runs = {}
    for family, sizes in bench.workloads.SIZES.items():
        medium, large = (bench.race_config(family, sizes[size]) for size in ("medium", "large"))
        cases = (medium, 2), (large, 2), (large, 1)
        runs[family] = [_median_run(config, threads) for config, threads in cases]

    note = f"The race's medium and large workloads, squared, on two threads: medians of {_REPEATS} runs."
    table("Ten times the data", note, "Workload", "Potentials", "Grounding", "32 iterations", "Peak memory")
    for family, (medium, large, _) in runs.items():
        figures = ((run["ground"], run["fixed"], run["peak"]) for run in (medium, large))
        forms = seconds, seconds, megabytes
        cells = (f"{form(a)} → {form(b)} ({b / a:.1f}x)" for form, a, b in zip(forms, *figures, strict=True))
        row(family, f"{medium['potentials']:,} → {large['potentials']:,}", *cells)

    table(
        "Two threads against one",
        "The large workloads.",
        "Workload",
        "Grounding",
        "Presolve",
        "First solve",
        "Later solves",
    )
    for family, (_, two, one) in runs.items():
        pairs = ((one[stage], two[stage]) for stage in ("ground", "presolve", "solve", "again"))
        row(family, *(f"{seconds(a)} → {seconds(b)} ({a / b:.2f}x)" for a, b in pairs))


def huge(bench: Bench) -> None:
    config = bench.race_config("dedupe", (bench.options.huge // _POTENTIALS_PER_RECORD // 20 + 1) * 20)
    note = "`srlc infer --memory 6G` on the race's squared `dedupe`, scaled up."
    table("A huge program", note, "Potentials", "Status", "Gap", "Time", "Peak memory")
    run = run_srlc("infer", config, "--output", config.parent / "results", "--memory", "6G", "--json")
    found = run.summary
    row(found["potentials"], found["status"], f"{found['gap']:.1e}", seconds(run.seconds), megabytes(run.megabytes))
