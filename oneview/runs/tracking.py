"""Starts the W&B run: online for those who have logged in, and otherwise offline, without ever prompting."""

import os
import shlex
from pathlib import Path
from typing import Any

import wandb

from oneview.config import Config, plain
from oneview.errors import InputError
from oneview.terminal import say

_CONNECT_SECONDS = 20


def start_wandb(config: Config, folder: Path, job_type: str, run_id: str | None = None) -> wandb.Run | None:
    mode = os.environ.get("WANDB_MODE", "auto") if config.wandb.mode == "auto" else config.wandb.mode
    if mode == "disabled":
        say("W&B: disabled.")
        return None
    os.environ.setdefault("WANDB_SILENT", "true")
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # an offline run sends nothing at all
    reason = "as asked"
    if mode not in ("offline", "dryrun"):
        try:
            if wandb.login(prompt=False, verify=False):
                run = _init(config, folder, job_type, run_id, "online")
                say(f"W&B: online at {run.url}")
                return run
            reason = "as you have not run `wandb login`"
        except (wandb.Error, OSError) as error:
            wandb.teardown()
            reason = f"as connecting failed ({str(error).splitlines()[0]})"
        if mode == "online":
            raise InputError(f"W&B cannot go online, {reason}. Put that right, or set wandb.mode=offline.")
    run = _init(config, folder, job_type, run_id, "offline")
    say(f"W&B: offline, {reason}. To upload later: wandb sync {shlex.quote(str(folder))}/wandb/offline-run-*")
    return run


def _init(config: Config, folder: Path, job_type: str, run_id: str | None, mode: Any) -> wandb.Run:
    return wandb.init(
        id=run_id,
        resume="allow" if mode == "online" else None,  # `wandb sync` joins offline records by their id
        project=config.wandb.project,
        entity=config.wandb.entity,
        name=config.wandb.name or f"{config.name}-{folder.name}",
        group=config.wandb.group,
        tags=config.wandb.tags,
        job_type=job_type,
        config=plain(config),
        dir=folder,
        mode=mode,
        settings=wandb.Settings(init_timeout=_CONNECT_SECONDS, console="off"),
    )
