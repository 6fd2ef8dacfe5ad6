import json

import pytest

from oneview.config import plain
from oneview.config.sweeps import load_sweep
from oneview.errors import InputError
from oneview.experiments import sweeps
from oneview.reports.results import differences
from oneview.runs import run_sweep


@pytest.mark.parametrize("name", sweeps())
def test_each_shipped_variant_is_another_experiment(name):
    first, *others = load_sweep(name, ["sweep.seeds=[0]"]).runs
    assert all(differences([plain(first), plain(other)]) for other in others if other.variant != "pyramid")


def test_variants_win_over_the_command_line_which_wins_over_the_file(tmp_path):
    lines = [
        "experiment: dynamics_shapes",
        "seeds: [3, 4]",
        "settings:",
        "  model: {loss: {kl: 1e-4}}",
        "  data.gap: 5",
    ]
    lines += ["variants:", "  plain:", "  wide é: {model.layers.segments: 9}", "  other: {}"]
    (path := tmp_path / "mine.yaml").write_text("\r\n\r\n".join(lines), "utf-8-sig")
    overrides = ["preset=cpu", "model.layers.segments=2", "data.gap=6", "sweep.only=[plain, wide é]"]
    runs = load_sweep(str(path), overrides).runs
    assert [(run.seed, run.model.layers.segments) for run in runs] == [(3, 2), (3, 9), (4, 2), (4, 9)]
    assert {(run.model.loss.kl, run.data.gap, run.wandb.group) for run in runs} == {(1e-4, 6, "mine")}
    assert runs[1].run.dir.as_posix() == "runs/sweeps/mine/wide é/seed_3"


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ("{../up: {}}", "no slash"),
        ("{a: {model.los.kl: 0}}", "In the variant a: Unknown key model.los"),
        ("{}", "no variants"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_runs(tmp_path, variants, message):
    (path := tmp_path / "mine.yaml").write_text(f"experiment: dynamics_demo\nvariants: {variants}")
    with pytest.raises(InputError, match=message):
        load_sweep(str(path))


def test_a_sweep_carries_on_past_a_failure_and_skips_what_is_finished(papers, tmp_path, read_records):
    experiment, *settings = papers["unsup3d"]
    variants = {"bad": {"data.root": f"{tmp_path}/later"}, "good": {"model.confidence": False}}
    (path := tmp_path / "mine.yaml").write_text(json.dumps({"experiment": experiment, "variants": variants}))
    sweep = load_sweep(str(path), [*settings, "trainer.fast_dev_run=true", "wandb.mode=auto", f"run.dir={tmp_path}/s"])
    with pytest.raises(InputError, match=r"failed.*\n.*bad/seed_0"):
        run_sweep(sweep)
    (tmp_path / "later").symlink_to(sweep.runs[1].data.root)
    run_sweep(sweep)

    (record,) = tmp_path.glob("s/good/seed_0/wandb/offline-run-*/*.wandb")
    started = next(own.run for own in read_records(record) if own.HasField("run"))
    assert (
        started.run_group == "mine"
        and {item.key: item.value_json for item in started.config.update}["variant"] == '"good"'
    )
    last = max(tmp_path.glob("s/wandb/offline-run-*"))
    table = json.loads(next(last.glob("files/media/table/comparison*")).read_text())
    assert [row[0] for row in table["data"]] == ["bad", "good"] and list(last.glob("files/media/table/curves/train/*"))
    assert "model.confidence=False" in (tmp_path / "s/table.md").read_text("utf-8")


def test_a_variant_that_names_its_seed_runs_once_with_it(tmp_path):
    lines = "experiment: dynamics_demo", "seeds: [0, 010]", "variants: {lucky: {seed: 7}, 0.10: {model.loss.kl: 0.10}}"
    (path := tmp_path / "mine.yaml").write_text("\n".join(lines))
    runs = [(run.variant, run.seed, run.run.dir.name) for run in load_sweep(str(path)).runs]
    assert runs == [("lucky", 7, "seed_7"), ("0.10", 0, "seed_0"), ("0.10", 10, "seed_10")]
