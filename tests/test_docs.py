"""Runs the commands and the Python in the README and the manual, page by page, at the smallest sizes."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import oneview
from oneview.cli import main

REPOSITORY = Path(__file__).parents[1]
BLOCK = re.compile(r"```(sh|python|yaml)\n(.*?)```", re.DOTALL)
PAGES = [
    path for path in [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))] if BLOCK.search(path.read_text())
]

# These need a network, the authors' files or a real dataset, or are CI's own commands. Other tests cover them.
NOT_RUN = ("make install", "make test", "make bench", "make gpu-check", "make pytorch3d", "oneview doctor")
NOT_RUN += ("source ", "pip ", "oneview data download", "oneview import")

EVERY_RUN = ["trainer.fast_dev_run=true", "trainer.devices=1", "data.batch_size=2", "data.workers=0"]
SMALLER = {
    "meshrcnn": ["model.detector={backbone: resnet18, weights: random, detections: 1}"],
    "dynamics": ["model.sampling.samples=2"],
    "unsup3d_demo": ["data.generate={train: 2, held_out: 2}"],
    "curvature": ["data.generate={train: 2, held_out: 2}"],
    "curvature_sweep": ["sweep.seeds=[0]", "sweep.only=[with_curvature]"],
    "dynamics_baselines": ["sweep.only=[full]"],
    "meshrcnn_demo": ["data.generate={train_shapes: 2, val_shapes: 0, test_shapes: 1, views: 1}"],
    "furniture": ["train_shapes=2", "val_shapes=0", "test_shapes=1"],
    "meshes": ["scenes=3"],
    "heads": ["train=2", "held_out=1"],
    "cars": ["views=1"],
}


def small(name):
    return [setting for prefix, settings in SMALLER.items() if name.startswith(prefix) for setting in settings]


def as_arguments(line):
    words = shlex.split(line, comments=True)
    if words[0] == "make":
        given = {"EXP": re.match(r"EXP \?= (\w+)", (REPOSITORY / "Makefile").read_text())[1], "ARGS": ""}
        given |= (word.split("=", 1) for word in words[2:])
        words = ["oneview", words[1], given.get("SWEEP", given["EXP"]), *given["ARGS"].split()]
    assert words[0].endswith("oneview"), line
    if words[1] in ("train", "sweep"):
        return [*words, *EVERY_RUN, *small(words[2])]
    return [*words, *small(words[3])] if words[1:3] == ["data", "generate"] else words


@pytest.fixture
def users_files(tmp_path, monkeypatch, masks, own_meshes, write_video):
    from PIL import Image

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("WANDB_MODE", "disabled")
    shutil.copytree(masks / "train/image", "photos/cats")
    for name in ("my_meshes", "ShapeNetCore.v1/02958343"):
        shutil.copytree(own_meshes, name)
    frames = [Image.open(path) for path in sorted(Path("photos/cats").iterdir())]
    for name in ("new_cat.jpg", "photo.jpg"):
        frames[0].save(name)
    Path("clips").mkdir()
    for number, name in enumerate(("clips/a.mp4", "clips/b.mp4", "clips/c.mp4", "clip.mp4")):
        write_video(name, frames[number:] + frames[:number])


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_pages_examples_run(page, users_files, monkeypatch):
    build, names = oneview.build, {}
    monkeypatch.setattr(oneview, "build", lambda name, *given: build(name, *given, *EVERY_RUN, *small(name)))
    for language, code in BLOCK.findall(page.read_text()):
        if named := re.match(r"# (\w+\.(py|yaml))\n", code):  # the reader is told to save it
            Path(named[1]).write_text(code)
            continue
        if language == "yaml":
            continue
        if language == "python":
            exec(code.replace("max_steps=600", "max_steps=1"), names)
            continue
        for line in code.splitlines():
            if not line.removeprefix(".venv/bin/").startswith(NOT_RUN) and "authors/" not in line:
                monkeypatch.setattr(sys, "argv", as_arguments(line))
                with pytest.raises(SystemExit) as stopped:
                    main()
                # The one dataset that the README names has to be fetched first, and the run must say how.
                assert stopped.value.code == 0 or (
                    "EXP=meshrcnn_pix3d" in line and "data download pix3d" in stopped.value.code
                ), line


def test_links_lead_somewhere():
    for page in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], anchor
