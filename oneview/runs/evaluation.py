"""`oneview eval`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oneview.checkpoints import find_checkpoint
from oneview.config import plain
from oneview.files import check_unused
from oneview.papers import find_paper
from oneview.published import names_a_model
from oneview.runs.authors import locate_run, open_run
from oneview.runs.callbacks import StepBackend
from oneview.runs.data_record import describe_data
from oneview.runs.folder import next_numbered_folder, read_record
from oneview.runs.lightning_internals import is_first_rank
from oneview.runs.recording import recording, run_folder
from oneview.runs.scoring import Result, score
from oneview.runs.tracking import check_wandb_names
from oneview.runs.trainer import build_trainer, check_enough_samples
from oneview.terminal import say

_THIS_MACHINE = ("trainer.accelerator=auto", "trainer.devices=auto", "trainer.num_nodes=1", "trainer.strategy=auto")


def evaluate(run: Path, overrides: Sequence[str] = ()) -> Result:
    """Score a run folder or checkpoint, in a new folder under the run's `evals/`. The run itself stays as it is."""
    checkpoint = find_checkpoint(locate_run(run))
    home = checkpoint.parent.parent if checkpoint.parent.name == "checkpoints" else checkpoint.parent
    module, config = open_run(run, [*_THIS_MACHINE, "run.dir=null", *overrides])
    if names_a_model(run):  # the cache is no place for results
        home = Path("runs", run)
    check_wandb_names(config)
    backend = StepBackend(config.kernels.backend)

    data = find_paper(config.paper).datamodule(config.data, config.seed)
    data.scoring_only = module.has_weights_to_learn
    data.prepare_data()
    data.dataset("test")
    if not module.has_weights_to_learn:  # such a baseline reads the training data itself
        module.remember_samples(data)
    check_enough_samples(config, data, build_trainer(config))

    if is_first_rank():
        earlier = read_record(home).get("data", {}).get("test")
        if earlier and earlier != describe_data(data)["test"]:
            say("These test samples differ from the run's own.")
        if any(override.startswith("data.root=") for override in overrides):
            _explain_split(config.data)
        config.run.dir = config.run.dir or next_numbered_folder(home / "evals")
        check_unused(config.run.dir, "run.dir")
    with (
        run_folder(config, plain(config)) as folder,
        recording(config, folder, module, data, [backend], "eval") as records,
    ):
        return score(records, module, data)


def _explain_split(data: Any) -> None:
    """Say which part of a folder other than the run's own is about to be scored."""
    if getattr(data, "split", None) == "auto":
        say(f"Scoring the test part of {data.root}. With data.split=all, the whole folder is scored.")
    if data.split_version == 1:
        say(
            "It is divided as this run's own data was, by the rules of format 1, which overlook folders such as Test. "
            "For other data than that, add data.split_version=2."
        )
