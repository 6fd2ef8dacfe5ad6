import pytest

from oneview.datamodules.base import DataConfig, TrainingStream


def test_each_pass_visits_every_sample_in_a_new_order():
    samples = [draw.sample for draw in TrainingStream(size=10, length=20, seed=0, rank=0, ranks=1)]
    assert sorted(samples[:10]) == sorted(samples[10:]) == list(range(10)) and samples[:10] != samples[10:]


def test_ranks_share_the_stream_of_one_process():
    shares = [TrainingStream(7, 8, seed=5, rank=rank, ranks=3) for rank in range(3)]
    assert [draw for turn in zip(*shares, strict=True) for draw in turn] == list(TrainingStream(7, 24, 5, 0, 1))
    assert list(TrainingStream(7, 24, 5, 0, 1)) != list(TrainingStream(7, 24, 6, 0, 1))


@pytest.mark.parametrize(
    ("most", "ranks", "asked", "expected"), [(2, 1, 1, 8), (2, 8, 1, 1), (3, 2, 1, 4), (None, 2, 1, 1), (8, 1, 4, 4)]
)
def test_accumulation_makes_up_the_global_batch(most, ranks, asked, expected):
    assert DataConfig(batch_size=16, device_batch_size=most).accumulated_batches(ranks, asked) == expected
