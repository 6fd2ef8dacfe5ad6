"""Who starts a run's processes: torchrun, srun, or else Lightning from the one process that we are."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from lightning import Trainer
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from oneview.errors import InputError

_LOST_PEER = ("Connection closed by peer", "Connection reset by peer", "remote process exited")


class _SlurmStep(SLURMEnvironment):
    """The tasks of one `srun`. Lightning's own class reads the whole job's variables, which a step need not match."""

    def __init__(self) -> None:
        # Lightning's requeueing would keep a checkpoint in the working folder, and load it into any later run.
        self.auto_requeue = False
        self.requeue_signal = signal.SIGUSR1

    @property
    def main_address(self) -> str:
        if "SLURM_STEP_NODELIST" in os.environ:
            os.environ.setdefault("MASTER_ADDR", self.resolve_root_node_address(os.environ["SLURM_STEP_NODELIST"]))
        return super().main_address

    def world_size(self) -> int:
        return _step_tasks()

    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        """`check_launcher` has done that."""


def cluster_environment() -> ClusterEnvironment | None:
    """Return the plugin that finds the other processes, or None to let Lightning choose."""
    if TorchElasticEnvironment.detect() or "SLURM_JOB_ID" not in os.environ:
        return None
    # A batch script, or a step of one task, is one process however many tasks its job has asked for.
    return _SlurmStep() if _step_tasks() > 1 else LightningEnvironment()


def check_launcher(trainer: Trainer) -> None:
    """Refuse a launcher's counts that differ from ours, as the processes would wait for ever or each train alone."""
    ranks = trainer.num_devices * trainer.num_nodes
    wanted = {}
    if TorchElasticEnvironment.detect():
        wanted = {"WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": trainer.num_devices}
    elif _step_tasks() > 1:
        wanted = {"SLURM_STEP_NUM_TASKS": ranks, "SLURM_STEP_NUM_NODES": trainer.num_nodes}
    if trainer.num_nodes > 1 and not wanted and "NODE_RANK" not in os.environ:
        raise InputError(f"trainer.num_nodes={trainer.num_nodes} needs a launcher. Add --slurm, or use torchrun.")
    for name, count in wanted.items():
        given = os.environ.get(name, str(count))
        if given != str(count):
            raise InputError(
                f"The launcher set {name}={given}, but trainer.devices={trainer.num_devices} and trainer.num_nodes="
                f"{trainer.num_nodes} need {count}. Start one process for each device, or change those keys."
            )


@contextmanager
def explaining_lost_ranks() -> Iterator[None]:
    """Turn the error of a process whose peer has died into one line, so that the cause is not buried."""
    try:
        yield
    except RuntimeError as error:
        if not any(words in str(error) for words in _LOST_PEER):
            raise
        raise InputError("Another of this run's processes has died. The same run.dir continues the run.") from None


def _step_tasks() -> int:
    """Return how many processes srun has started with this one. A command typed into `srun --pty bash` is alone."""
    if "SLURM_PTY_PORT" in os.environ and (os.isatty(0) or os.isatty(2)):
        return 1
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
