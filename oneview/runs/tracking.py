"""Starts the W&B run: online for those who have logged in, and otherwise offline, without ever prompting."""

import os
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import wandb
from lightning.pytorch.loggers import WandbLogger
from pydantic import ValidationError

from oneview.config import Config, plain
from oneview.config.schema import WandbConfig
from oneview.errors import InputError, StoppedError
from oneview.terminal import say

_CONNECT_SECONDS = 20


class Tracker(WandbLogger):
    """Lightning's W&B logger, which gives up at W&B's first failure, as that must never cost a run its checkpoint."""

    def __init__(self, run: wandb.Run, folder: Path) -> None:
        super().__init__(experiment=run, save_dir=folder)
        self.run = run
        self.is_working = True

    def attempt(self, action: Callable[[wandb.Run], object]) -> None:
        if not self.is_working:
            return
        try:
            action(self.run)
        except StoppedError:
            raise
        except Exception as error:  # its helper process may have been killed, which shows in many ways
            self.is_working = False
            say(f"W&B has stopped recording ({type(error).__name__}). The run folder still gets everything.")

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.attempt(lambda _: WandbLogger.log_metrics(self, metrics, step))

    def log_hyperparams(self, params: Any) -> None:
        self.attempt(lambda _: WandbLogger.log_hyperparams(self, params))

    def finish(self, failed: bool, will_continue: bool) -> None:
        if will_continue:
            self.attempt(lambda run: run.mark_preempting())
        self.attempt(lambda run: run.finish(exit_code=int(failed)))
        if not self.is_working:
            with suppress(Exception):  # or W&B tries again as Python exits, with a traceback
                wandb.teardown()


def check_wandb_names(config: Config) -> None:
    """Refuse a project or tags that W&B would, before a run has made its folder."""
    if config.wandb.mode == "disabled":
        return
    try:
        wandb.Settings(project=_project(config), run_tags=tuple(config.wandb.tags))
    except (wandb.Error, ValueError) as error:
        reason = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InputError(f"W&B refuses wandb.project or wandb.tags: {reason}") from None


def _project(config: Config) -> str:
    """Our keys win over W&B's environment variables, unless they have their defaults."""
    is_default = config.wandb.project == WandbConfig.project
    return os.environ.get("WANDB_PROJECT", WandbConfig.project) if is_default else config.wandb.project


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
    try:
        run = _init(config, folder, job_type, run_id, "offline")
    except (wandb.Error, OSError) as error:
        say(f"W&B: off, as it failed to start ({type(error).__name__}). The run folder still gets everything.")
        return None
    say(f"W&B: offline, {reason}. To upload later: wandb sync {shlex.quote(str(folder))}/wandb/offline-run-*")
    return run


def _init(config: Config, folder: Path, job_type: str, run_id: str | None, mode: Any) -> wandb.Run:
    return wandb.init(
        id=run_id,
        resume="allow",  # offline too, or `wandb sync` would start a continued run's steps again at 0
        project=_project(config),
        entity=config.wandb.entity,
        name=config.wandb.name or os.environ.get("WANDB_NAME") or f"{config.name}-{folder.name}",
        group=config.wandb.group,
        tags=config.wandb.tags or None,
        job_type=job_type,
        config=plain(config),
        dir=folder,
        mode=mode,
        settings=wandb.Settings(init_timeout=_CONNECT_SECONDS, console="off"),
    )
