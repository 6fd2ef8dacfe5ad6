"""`oneview train --show`, and the manual's tables of keys. Run this file as a program to write those tables again."""

import json
import re
from pathlib import Path

import pytest

from oneview import experiments
from oneview.config import load_config, plain
from oneview.config.meanings import as_commented_yaml, meanings
from oneview.reports.results import leaves

DOCS = Path(__file__).parents[1] / "docs"
PAGES = {"unsup3d.md": "unsup3d_celeba", "visual_dynamics.md": "dynamics_shapes", "meshrcnn.md": "meshrcnn_pix3d"}
TABLE = re.compile(r"^\| Key \| In `\w+` \| Meaning \|\n(\|.*\n)*", re.MULTILINE)


def table_of_keys(experiment):
    model = load_config(experiment).model
    lines = [f"| Key | In `{experiment}` | Meaning |", "|---|---|---|"]
    for key, value in leaves(plain(model)).items():
        meaning = meanings(model)[key].removesuffix(".")
        capital = (
            meaning if re.match(r"(imagenet|coco|vae|pyramid|resnet)", meaning) else meaning[0].upper() + meaning[1:]
        )
        lines.append(f"| `{key}` | {json.dumps(value).strip(chr(34))} | {capital} |")
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("experiment", experiments.experiments())
def test_every_key_has_a_meaning_and_what_is_shown_reads_back(experiment, tmp_path):
    config = load_config(experiment, ["wandb.name=a: [b] # ${c}", "wandb.tags=[no, '010']"])
    found = meanings(config)
    assert [key for key in leaves(plain(config)) if not found[key]] == []
    (tmp_path / "config.yaml").write_text(as_commented_yaml(config), "utf-8")
    (tmp_path / "run.json").touch()
    assert load_config(str(tmp_path / "config.yaml")) == config


@pytest.mark.parametrize("page", PAGES)
def test_the_manuals_tables_of_keys_are_current(page):
    assert TABLE.search((DOCS / page).read_text("utf-8"))[0] == table_of_keys(PAGES[page])


if __name__ == "__main__":
    for page, experiment in PAGES.items():
        text = (DOCS / page).read_text("utf-8")
        (DOCS / page).write_text(text.replace(TABLE.search(text)[0], table_of_keys(experiment)), "utf-8")
