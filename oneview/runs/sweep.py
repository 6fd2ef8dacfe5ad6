"""`oneview sweep`."""

import signal
import subprocess
import sys
from dataclasses import replace

import wandb

from oneview.config import Config, as_yaml
from oneview.config.sweeps import Sweep
from oneview.errors import InputError, StoppedError
from oneview.files import write_text
from oneview.reports.comparison import Comparison
from oneview.reports.page import write_reports
from oneview.reports.results import find_runs
from oneview.reports.tables import ScoreTable
from oneview.runs.slurm import submit
from oneview.runs.tracking import start_wandb
from oneview.terminal import listing, say


def run_sweep(sweep: Sweep, slurm: bool = False) -> None:
    """Train each run in a process of its own, so that a crash costs only that run, and compare the finished ones."""
    failed = []
    for number, config in enumerate(sweep.runs, 1):
        say(f"\nRun {number} of {len(sweep.runs)}: {config.variant}, seed {config.seed}")
        assert config.run.dir is not None
        if slurm and not (config.run.dir / "scores.json").exists():
            submit(config)
        elif status := _train(sweep, config):
            failed.append(f"{config.run.dir}, with exit status {status}")
    finished = [folder for config in sweep.runs if (folder := config.run.dir) and (folder / "scores.json").exists()]
    if finished:
        comparison = Comparison(find_runs([*finished, sweep.folder]))  # in the file's order, then earlier parts
        ScoreTable(comparison).show()
        write_reports(comparison, sweep.folder)
        _log_comparison(sweep, comparison)
    if failed:
        raise InputError(f"These runs failed, as told above. Running the sweep again continues them:{listing(failed)}")


def _train(sweep: Sweep, config: Config) -> int:
    """Run `oneview train`, which skips or continues what is there, and return its exit status."""
    settings = sweep.folder / f".settings/{config.variant}/seed_{config.seed}.yaml"
    write_text(settings, as_yaml(config))
    child = subprocess.Popen([sys.executable, "-m", "oneview", "train", settings])
    stops: list[int] = []

    def pass_on(number: int, _: object) -> None:
        stops.append(number)
        child.terminate()

    earlier = {number: signal.signal(number, pass_on) for number in (signal.SIGINT, signal.SIGTERM)}
    status = child.wait()
    for number, handler in earlier.items():
        signal.signal(number, handler)
    if stops or status == StoppedError.EXIT_STATUS:
        raise StoppedError("Stopped the sweep. The same command continues it.")
    return status


def _log_comparison(sweep: Sweep, comparison: Comparison) -> None:
    first = sweep.runs[0]
    config = replace(first, variant=None, wandb=replace(first.wandb, name=f"{sweep.name}-comparison"))
    run = start_wandb(config, sweep.folder, "comparison")
    if run is None:
        return
    with run:
        header, *rows = comparison.numbers()
        logged: dict[str, object] = {"comparison": wandb.Table(list(map(str, header)), [list(row) for row in rows])}
        table = ScoreTable(comparison)
        logged["table"] = wandb.Table([*table.header], [list(row) for row in table.plain().rows])
        logged["definitions"] = wandb.Table(["score", "definition"], [*map(list, table.definitions().items())])
        for name, curves in comparison.curves().items():
            steps = [curve.steps for curve in curves.values()]
            values = [curve.values for curve in curves.values()]
            logged[f"curves/{name}"] = wandb.plot.line_series(steps, values, list(curves), name, "step")
        run.log(logged)
