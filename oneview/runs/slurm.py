"""Submits a run to SLURM, as a job that saves and requeues itself before its time runs out."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from oneview.config import Config, as_yaml
from oneview.errors import InputError, StoppedError
from oneview.files import check_unused, write_text
from oneview.runs.folder import chosen_folder
from oneview.terminal import say

_WARNING_SECONDS = 300  # to finish the step, perhaps validate, and save


def submit(config: Config) -> Path:
    """Write `slurm/job.sh` in the run's folder and pass it to sbatch. Returns the folder."""
    options = _options(config)
    if config.run.dir and not (config.run.dir.expanduser() / "config.yaml").exists():
        check_unused(config.run.dir, "run.dir")
    folder = config.run.dir = chosen_folder(config).absolute()
    write_text(settings := folder / "slurm/config.yaml", as_yaml(config))
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH --{name}" + ("" if value is True else f'="{value}"') for name, value in options.items()),
        f"cd {shlex.quote(str(Path.cwd()))} || exit",
        shlex.join(
            ["srun", "--kill-on-bad-exit", "--wait=60", sys.executable, "-m", "oneview", "train", str(settings)]
        ),
        "status=$?",
        f'if [ $status -eq {StoppedError.EXIT_STATUS} ]; then scontrol requeue "$SLURM_JOB_ID"; fi',
        "exit $status",
    ]
    write_text(script := folder / "slurm/job.sh", "\n".join(lines) + "\n")
    try:
        done = subprocess.run(["sbatch", script.name], cwd=script.parent, capture_output=True, text=True)
    except FileNotFoundError:
        raise InputError(f"There is no sbatch here. On a login node, run `sbatch job.sh` in {script.parent}") from None
    if done.returncode:
        raise InputError(f"sbatch refused {script}: {done.stderr.strip()}. Change the slurm.* keys.")
    say(f"{done.stdout.strip()}. Its log is {script.with_name('job.log')}")
    return folder


def _options(config: Config) -> dict[str, object]:
    if not isinstance(devices := config.trainer.devices, int) or devices < 1:
        raise InputError("SLURM needs to know the devices on each node. Set trainer.devices to a number.")
    options = {
        "job-name": re.sub(r"[^\w.-]", "_", config.name, flags=re.ASCII),
        "nodes": config.trainer.num_nodes,
        "ntasks-per-node": devices,
        "gpus-per-node": None if config.trainer.accelerator == "cpu" else devices,
        "cpus-per-task": config.data.workers + 1,
        "output": "job.log",
        "open-mode": "append",
        "signal": f"USR1@{_WARNING_SECONDS}",
        "requeue": True,
    } | {name.replace("_", "-"): value for name, value in config.slurm.items()}
    for name, value in options.items():
        if not re.fullmatch(r"[a-z][a-z-]*", name) or not re.fullmatch(r"[\w .,:;=@%&|*/\[\]()+-]+", str(value)):
            raise InputError(f"slurm.{name}={value!r} is not a plain sbatch option. Remove the odd characters.")
        if name == "time" and not isinstance(
            value, str | None
        ):  # YAML reads 4:00:00 as 14,400, which sbatch takes as minutes
            raise InputError("""Quote slurm.time, as in time: "4:00:00" or slurm.time="'4:00:00'", or write 0-4.""")
    return {name: value for name, value in options.items() if value is not None and value is not False}
