import pytest

from benchmarks.syncs import count_syncs

PAPERS_OWN = {
    "unsup3d": ["model.template.enabled=false", "model.loss={feature: 1, feature_weights: random}"],
    "dynamics": ["model.network=pyramid", "model.loss.area=0", "model.sampling.samples=2"],
}


@pytest.mark.parametrize("as_published", [True, False])
@pytest.mark.parametrize("paper", PAPERS_OWN)
def test_a_step_would_never_wait_for_a_gpu(papers, paper, as_published, tmp_path):
    name, *settings = papers[paper]
    settings.append("trainer.precision=32-true")  # or a CPU's own group norm would count, which a GPU never runs
    assert count_syncs(name, [*settings, *PAPERS_OWN[paper] * as_published, f"run.dir={tmp_path}"]) == {}


def test_the_shapenet_step_waits_only_for_its_meshes_sizes(papers, tmp_path):
    name, *settings = papers["shapenet"]
    # Cubify finds its cells, sides and corners, and counts them. The adjacency drops loops and repeats.
    assert count_syncs(name, [*settings, f"run.dir={tmp_path}"]) == {
        "nonzero": 3,
        "tolist": 1,
        "index": 1,
        "_unique2": 1,
    }
