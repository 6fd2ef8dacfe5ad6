import pytest

from oneview.datamodules.base import DataConfig
from oneview.datamodules.sampling import Grouping, RankSampler, ShuffledPasses


def test_each_pass_visits_every_sample_in_a_new_order():
    samples = [ShuffledPasses(range(10), seed=0).draw(position).sample for position in range(20)]
    assert sorted(samples[:10]) == sorted(samples[10:]) == list(range(10)) and samples[:10] != samples[10:]
    assert samples != [ShuffledPasses(range(10), seed=1).draw(position).sample for position in range(20)]


def test_grouping_keeps_each_steps_draws_and_gives_each_rank_like_ones():
    keys = [sample % 4 for sample in range(16)]
    plain, grouped = (ShuffledPasses(range(16), 0, grouping) for grouping in (None, Grouping(keys, 8, ranks=2)))
    for step in (range(8), range(8, 16), range(16, 24)):
        assert sorted(map(grouped.draw, step)) == sorted(map(plain.draw, step))
        by_rank = [keys[grouped.draw(position).sample] for rank in (0, 1) for position in step[rank::2]]
        assert by_rank == sorted(by_rank)


def test_a_sampler_moves_on_with_the_epoch_and_skips_what_is_done():
    sampler = RankSampler(range(1, 8, 2), epoch_size=7, skipped=1)
    sampler.set_epoch(2)
    assert list(sampler) == [17, 19, 21] and len(sampler) == 4


@pytest.mark.parametrize(
    ("most", "ranks", "asked", "expected"), [(2, 1, 1, 8), (2, 8, 1, 1), (3, 2, 1, 4), (None, 2, 1, 1), (8, 1, 4, 4)]
)
def test_accumulation_makes_up_the_global_batch(most, ranks, asked, expected):
    assert DataConfig(batch_size=16, device_batch_size=most).accumulated_batches(ranks, asked) == expected
