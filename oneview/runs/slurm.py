"""Submits a run to SLURM, as a job that saves and requeues itself before its time runs out."""

import re
import shlex
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

from oneview.config import Config, as_yaml, load_config, plain
from oneview.errors import InputError
from oneview.files import check_unused, write_text
from oneview.reports.results import differences
from oneview.runs.authors import locate_run
from oneview.runs.checkpoints import build_module
from oneview.runs.folder import chosen_folder
from oneview.terminal import say

_WARNING_SECONDS = 300
_SAVING_SECONDS = 200
_SWITCHES = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)


def submit(config: Config) -> Path:
    """Write `slurm/job.sh` in the run's folder and pass it to sbatch. Returns the folder."""
    options = _options(config)
    _fetch_weights(config)
    if config.run.dir and not (config.run.dir.expanduser() / "config.yaml").exists():
        check_unused(config.run.dir, "run.dir")
    folder = config.run.dir = chosen_folder(config).absolute()
    settings = folder / "slurm/config.yaml"
    job_id = folder / "slurm/job_id"
    if settings.exists() and (changed := differences([plain(load_config(str(settings))), plain(config)])):
        raise InputError(f"{folder} was submitted with another {next(iter(changed))}. Choose another run.dir.")
    if job_id.exists() and _slurm("squeue", "--noheader", f"--jobs={job_id.read_text()}", cwd=job_id.parent).stdout:
        say(f"Job {job_id.read_text()} is still queued or running for {folder}")
        return folder
    write_text(settings, as_yaml(config))
    # Some releases of SLURM do not pass this from the job to its steps.
    cores = [f"--cpus-per-task={options['cpus-per-task']}"] if "cpus-per-task" in options else []
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH --{name}" + ("" if value is True else f'="{value}"') for name, value in options.items()),
        f"cd {shlex.quote(str(Path.cwd()))} || exit",
        "requeue() {  # near the time limit: let the run save, for as long as is safe",
        "  kill -USR1 $!",
        f"  for _ in $(seq {_SAVING_SECONDS}); do kill -0 $! 2> /dev/null && sleep 1; done",
        f'  test -e {shlex.quote(str(folder / "scores.json"))} || scontrol requeue "$SLURM_JOB_ID"',
        "}",
        "trap requeue USR1",
        shlex.join(["srun", "--kill-on-bad-exit", *cores, sys.executable, "-m", "oneview", "train", str(settings)])
        + " &",
        "wait $!",
    ]
    script = folder / "slurm/job.sh"
    write_text(script, "\n".join(lines) + "\n")
    done = _slurm("sbatch", "--parsable", script.name, cwd=script.parent)
    if done.returncode:
        raise InputError(f"sbatch refused {script}: {done.stderr.strip()}. Change the slurm.* keys.")
    write_text(job_id, done.stdout.strip().partition(";")[0])
    say(f"Submitted job {job_id.read_text()}. Its log is {script.with_name('job.log')}")
    return folder


def _fetch_weights(config: Config) -> None:
    """Download what the job will need now, as compute nodes often have no network."""
    module = build_module(deepcopy(config))
    module.load_loss_weights()
    if config.run.init_from:
        locate_run(config.run.init_from)
    else:
        module.load_initial_weights()


def _slurm(*command: str, cwd: Path) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    except FileNotFoundError:
        raise InputError(f"There is no {command[0]} here. On a login node, run `sbatch job.sh` in {cwd}") from None


def _options(config: Config) -> dict[str, object]:
    """Return sbatch's options: ours, and over them those of `slurm.*`."""
    devices = config.trainer.devices
    if not isinstance(devices, int) or devices < 1:
        raise InputError("SLURM needs to know the devices on each node. Set trainer.devices to a number.")
    options = {
        "job-name": re.sub(r"[^\w.-]", "_", config.name, flags=re.ASCII),
        "nodes": config.trainer.num_nodes,
        "ntasks-per-node": devices,
        "gpus-per-node": None if config.trainer.accelerator == "cpu" else devices,
        "cpus-per-task": config.data.workers + 1,
        "output": "job.log",
        "open-mode": "append",
        "signal": f"B:USR1@{_WARNING_SECONDS}",
        "requeue": True,
    } | {name.replace("_", "-"): _SWITCHES.get(str(value).lower(), value) for name, value in config.slurm.items()}
    for name, value in options.items():
        if not re.fullmatch(r"[a-z][a-z-]*", name) or not re.fullmatch(r"[\w .,:;=@%&|*/\[\]()+-]+", str(value)):
            raise InputError(f"slurm.{name}={value!r} is not a plain sbatch option. Remove the odd characters.")
    return {name: value for name, value in options.items() if value is not None and value is not False}
