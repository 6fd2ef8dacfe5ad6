import csv
import json
import subprocess
import sys

import pytest
from PIL import Image

from oneview.errors import InputError
from oneview.reports.comparison import Comparison
from oneview.reports.page import write_reports
from oneview.reports.results import find_runs
from oneview.reports.tables import ScoreTable

ODD = "=1+1 <script>&|_%"


@pytest.fixture
def runs(tmp_path):
    for number, (variant, rate, score) in enumerate(
        [("base", 1, 1.0), ("base", 1, 3.0), (ODD, 2, -5.0), ("base", 3, None)]
    ):
        (folder := tmp_path / f"runs/{number}/media/final").mkdir(parents=True)
        Image.new("RGB", (4, 4)).save(folder / "sheet.png")
        config = {"variant": variant, "seed": number, "model": {"lr": rate}, "trainer": {"devices": number}}
        files = {"config.yaml": config, "run.json": {"headline_scores": ["f1", "absent"]}}
        for name, content in (files | ({"scores.json": {"f1": score, "n": 7}} if score else {})).items():
            (folder.parents[1] / name).write_text(json.dumps(content))
        (folder.parents[1] / "metrics.csv").write_text(
            f"step,train/loss,val/f1\n0,{number},\n1,nan,\n2,1,{score or 0}\n"
        )
    return tmp_path / "runs"


def test_means_spreads_and_differing_keys(runs, capsys):
    comparison = Comparison(find_runs([runs, runs / "0"]))
    assert ScoreTable(comparison).plain().rows == [
        ["base", "2", "2.000 ± 1.414", ""],
        [ODD, "1", "-5.000", "model.lr=2"],
    ]
    assert comparison.curves()["train/loss"]["base"] == ([0, 2], [0.5, 1])
    assert capsys.readouterr().out == f"Leaving out what is not finished: {runs / '3'}\n"


def test_runs_of_one_name_with_other_settings_are_not_averaged(runs):
    (runs / "3/scores.json").write_text('{"f1": 9}')
    assert [row[:3] for row in ScoreTable(Comparison(find_runs([runs]))).plain().rows][::2] == [
        ["base (1)", "2", "2.000 ± 1.414"],
        ["base (2)", "1", "9.000"],
    ]


def test_names_stay_text_and_links_are_not_followed(runs, tmp_path):
    (tmp_path / "secret").write_text("secret")
    (runs / "0/media/final/link.png").symlink_to(tmp_path / "secret")
    write_reports(Comparison(find_runs([runs])), out := tmp_path / "out")
    assert list(csv.reader((out / "table.csv").open()))[2] == [f"'{ODD}", "1", "-5.0", "", "model.lr=2"]
    assert r"| =1+1 \<script\>\&\|\_% | 1 |" in (out / "table.md").read_text("utf-8")
    assert r"=1+1 \textless{}script\textgreater{}\&\textbar{}\_\% & 1 & -5.000 \\" in (out / "table.tex").read_text()
    page = (out / "report.html").read_text("utf-8")
    assert "<script" not in page and "http" not in page and page.count("<img") == 2 and page.count("<svg") == 2


def test_bad_input(runs):
    with pytest.raises(InputError, match="No run has the score f2"):
        Comparison(find_runs([runs]), ["f2"])
    (runs / "0/scores.json").write_text("[")
    for path, message in (("none", "holds none"), ("3", "has scores yet"), ("0", "damaged file")):
        with pytest.raises(InputError, match=message):
            find_runs([runs / path])


def test_the_command_needs_neither_torch_nor_wandb(runs):
    command = [sys.executable, "-X", "importtime", "-m", "oneview", "compare", runs, "--scores", "n,f1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "7.000 ± 0.000" in done.stdout and "torch" not in done.stderr and "wandb" not in done.stderr


@pytest.mark.parametrize(
    ("record", "remark"),
    [
        ({"data": {"test": {"digest": "b"}}, "trained_on_digest": "x"}, "[other test data]"),
        ({"data": {"test": {"digest": "a"}}, "trained_on_digest": "y"}, "[other training data]"),
        ({}, "[test data not known to be the same]"),
    ],
)
def test_runs_on_other_data_are_not_averaged(runs, record, remark):
    for name, facts in (("0", {"data": {"test": {"digest": "a"}}, "trained_on_digest": "x"}), ("1", record)):
        (runs / name / "run.json").write_text(json.dumps({"headline_scores": ["f1"]} | facts))
    rows = ScoreTable(Comparison(find_runs([runs / "0", runs / "1"]))).plain().rows
    assert rows == [["base (1)", "1", "1.000", ""], ["base (2)", "1", "3.000", remark]]


def test_a_repeated_seed_gets_its_own_row(runs):
    (runs / "1/config.yaml").write_text((runs / "0/config.yaml").read_text())
    assert [row[:3] for row in ScoreTable(Comparison(find_runs([runs]))).plain().rows][:2] == [
        ["base (1)", "1", "1.000"],
        ["base (2)", "1", "3.000"],
    ]


def test_a_table_marks_the_best_and_has_even_decimals_directions_and_baselines(runs, tmp_path):
    names = ["side_x100", "mad_degrees", "coverage", "speed_spread_ratio"]
    for run, values in enumerate([(0.5, 12, 0.99960, 1.3), (0.7, 14, 0.99969, 1.3), (0.9, 9.04, 0.9999, 0.8)]):
        scores = dict(zip(names, values, strict=True)) | {"side_x100_mean_depth": 0.1, "mad_degrees_mean_depth": 22.5}
        (runs / f"{run}/scores.json").write_text(json.dumps(scores))
    comparison = Comparison(find_runs([runs]), names)
    table = ScoreTable(comparison).plain()
    assert table.header[2:-1] == ["side_x100 ↓", "mad_degrees ↓", "coverage ↑", "speed_spread_ratio →1"]
    assert [row[2:-1] for row in table.rows] == [
        ["0.600 ± 0.141 *", "13.0 ± 1.4", "1.000 ± 0.000 *", "1.300 ± 0.000"],
        ["0.900", "9.0 *", "1.000 *", "0.800 *"],
        ["0.100", "22.5", "-", "-"],
    ]
    write_reports(comparison, tmp_path / "out")
    markdown, latex = ((tmp_path / f"out/table.{suffix}").read_text("utf-8") for suffix in ("md", "tex"))
    assert "| 0.900 | **9.0** |" in markdown and "- coverage: The share of" in markdown
    assert "\\midrule\nmean depth &  & 0.100" in latex and r"\textbf{9.0}" in latex and latex.isascii()
