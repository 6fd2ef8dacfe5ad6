"""`oneview predict`."""

from collections.abc import Sequence
from pathlib import Path

import torch

from oneview.config import Config
from oneview.errors import InputError
from oneview.files import check_unused, write_text
from oneview.lightning_modules.base import PaperModule
from oneview.lightning_modules.writer import PredictOptions
from oneview.media.inputs import find_inputs
from oneview.papers import find_paper
from oneview.published import names_a_model
from oneview.reports.gallery import Entry, Guide, write_gallery
from oneview.runs.authors import locate_run
from oneview.runs.checkpoints import load_run
from oneview.runs.memory import keep_freed_memory
from oneview.terminal import listing, progress_bar, say


@torch.no_grad()
def predict(
    run: Path, inputs: Sequence[Path], out: Path, options: PredictOptions, overrides: Sequence[str] = ()
) -> None:
    """Write a run's results for photos, videos and folders into the new folder `out`."""
    out = out.expanduser()
    check_unused(out, "--out")
    keep_freed_memory()
    found = find_inputs(inputs)
    module, config = load_run(locate_run(run), overrides)
    writer_class = find_paper(config.paper).writer
    if writer_class is None:
        raise InputError(f"The paper {config.paper} has no ResultWriter, so it cannot predict. Give its Paper one.")
    for name in options.given():
        if name not in ("animations", *writer_class.OPTIONS):
            raise InputError(f"--{name.replace('_', '-')} does not apply to {config.paper} runs. Leave it out.")

    writer = writer_class(module.to("cuda" if torch.cuda.is_available() else "cpu"), out, options)
    chosen = writer.select(found)
    written = []
    with progress_bar() as bar:
        for number, source in enumerate(bar.track(chosen, description="Predicting")):
            try:
                writer.write(source, animate=number < options.animations)
            except InputError as error:
                writer.problems.append(str(error))
            if (out / source.name).is_dir():
                write_text(out / source.name / "source.txt", f"{source.path}\n")
                written.append(Entry(out / source.name, source.path.name, writer.notes(out / source.name)))
    writer.finish()

    if written:
        guide = Guide(writer.TITLE, _describe(run, config, module), writer.SHOWN, writer.LINKED)
        write_gallery(out / "index.html", guide, written)
        say(f"Wrote results for {len(written)} of {len(chosen)} inputs. Open {out / 'index.html'}")
        if 0 < options.animations < len(chosen):
            say(f"The first {options.animations} have animations. --animations changes that.")
    if writer.problems:
        raise InputError(f"These inputs have no results, or only some:{listing(writer.problems)}")


def _describe(run: Path, config: Config, module: PaperModule) -> str:
    """Name the run by the end of its path only, as the page may be shared."""
    name = "/".join(run.parts[-2:]) if names_a_model(run) else "/".join(run.expanduser().resolve().parts[-2:])
    network = module.variant or "the paper's own"
    return f"These results are from {name}, a run of the experiment {config.name}. Its network is {network}."
