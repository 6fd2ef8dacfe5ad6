"""`oneview predict`."""

from collections.abc import Sequence
from pathlib import Path

import torch

from oneview.config import Config
from oneview.datamodules.base import DataModule
from oneview.errors import InputError
from oneview.files import check_unused
from oneview.lightning_modules.base import PaperModule
from oneview.lightning_modules.writer import Job, PredictOptions
from oneview.media.inputs import Input, find_inputs
from oneview.papers import find_paper
from oneview.published import names_a_model
from oneview.reports.gallery import MOST_SHOWN, Entry, Guide, write_gallery
from oneview.runs.authors import open_run
from oneview.runs.memory import keep_freed_memory
from oneview.runs.workers import writing
from oneview.terminal import listing, progress_bar, say


@torch.no_grad()
def predict(
    run: Path,
    inputs: Sequence[Path],
    out: Path,
    options: PredictOptions,
    overrides: Sequence[str] = (),
    split: str | None = None,
) -> None:
    """Write a run's results for photos, videos and folders, or a `split` of its data, into the new folder `out`."""
    out = out.expanduser()
    check_unused(out, "--out")
    keep_freed_memory()
    found = [] if split else find_inputs(inputs)
    module, config = open_run(run, overrides)
    writer_class = find_paper(config.paper).writer
    if writer_class is None:
        raise InputError(f"The paper {config.paper} has no ResultWriter, so it cannot predict. Give its Paper one.")
    for name in options.given():
        if name not in ("animations", *writer_class.OPTIONS):
            raise InputError(f"--{name.replace('_', '-')} does not apply to {config.paper} runs. Leave it out.")

    if split:
        data = find_paper(config.paper).datamodule(config.data, config.seed)
        options = options._replace(whole="--whole" in data.EXAMPLE_OPTIONS)
    writer = writer_class(module.to("cuda" if torch.cuda.is_available() else "cpu"), out, options)
    if split:
        found = _inputs_of_split(data, split, out / f"{split}_inputs")
    chosen = writer.select(found)
    jobs = [Job(source, animate=number < options.animations) for number, source in enumerate(chosen)]
    with writing(writer, jobs) as finished, progress_bar() as bar:  # in this order, to fork before the bar's thread
        task = bar.add_task("Predicting", total=len(jobs))
        for count in finished:
            bar.advance(task, count)
    writer.finish()

    written = [source for source in chosen if (out / source.name).is_dir()]
    if written:
        guide = Guide(writer.TITLE, _describe(run, config, module), writer.SHOWN, writer.LINKED)
        entries = [Entry(out / name, path.name, writer.notes(out / name)) for path, name in written[:MOST_SHOWN]]
        write_gallery(out / "index.html", guide, entries, not_shown=len(written) - len(entries))
        say(f"Wrote results for {len(written)} of {len(chosen)} inputs. Open {out / 'index.html'}")
        if 0 < options.animations < len(chosen):
            say(f"The first {options.animations} have animations. --animations changes that.")
    if writer.problems:
        raise InputError(f"These inputs have no results, or only some:{listing(writer.problems)}")


def _inputs_of_split(data: DataModule, split: str, folder: Path) -> list[Input]:
    data.scoring_only = split == "test"
    data.prepare_data()
    return find_inputs(data.input_files(split, folder))


def _describe(run: Path, config: Config, module: PaperModule) -> str:
    """Name the run by the end of its path only, as the page may be shared."""
    name = "/".join(run.parts[-2:]) if names_a_model(run) else "/".join(run.expanduser().resolve().parts[-2:])
    network = module.variant or "the paper's own"
    return f"These results are from {name}, a run of the experiment {config.name}. Its network is {network}."
