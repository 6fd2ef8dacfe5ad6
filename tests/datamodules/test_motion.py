import numpy as np
import pytest
import torch
from PIL import Image

from oneview.datamodules.base import Draw
from oneview.datamodules.motion.datamodule import MotionConfig
from oneview.datamodules.synthetic_shapes.dataset import ShapePairs, ShapesConfig
from oneview.datamodules.synthetic_shapes.generate import ShapeFilesConfig, generate_shapes
from oneview.datamodules.synthetic_shapes.shapes import coverage
from oneview.errors import InputError
from oneview.lightning_modules.visual_dynamics.data import motion_datamodule


def parts(root, **settings):
    return motion_datamodule(MotionConfig(root=root, size=32, **settings)).parts


def everything(dataset):
    return dataset.__getitems__(range(len(dataset)))


def frame(clip, number):
    """Its red tells its clip, and its green its place."""
    return Image.new("RGB", (48, 40), (20 * clip, 20 * number, 0))


def labels(frames):
    return [tuple(pixel) for pixel in (frames[:, :2, 0, 0] * 255 / 20).round().long().tolist()]


def test_shapes_follow_their_rules_and_their_seed():
    pairs = ShapePairs(ShapesConfig(train=300), "train", 128)
    areas = coverage(pairs.layouts, 128).sum((2, 3)) / pairs.layouts.radii.square()
    assert (areas / torch.tensor([torch.pi, 2, 4]) - 1).abs().max() < 0.02
    (circle_x, circle_y), (triangle_x, triangle_y), (square_x, square_y) = pairs.velocities.permute(1, 2, 0)
    assert not circle_x.any() and not square_y.any() and 9.5 < square_x.abs().max() <= 10
    assert torch.equal(triangle_x, circle_y) and torch.equal(triangle_y, -circle_y)
    first = pairs.__getitems__([0]).first
    for seed, part, same in ((0, "train", True), (1, "train", False), (0, "test", False)):
        other = ShapePairs(ShapesConfig(300, 300, seed), part, 128)
        assert torch.equal(other.__getitems__([0]).first, first) == same


@pytest.fixture
def authors(tmp_path):
    generate_shapes(tmp_path, ShapeFilesConfig(train=5, held_out=2, size=32))
    return tmp_path


@pytest.mark.parametrize("saved", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n")])
def test_the_authors_layout_gives_back_the_generated_pairs(authors, saved):
    (authors / "train.txt").write_text(saved((authors / "train.txt").read_text()), "utf-8")
    read, drawn = everything(parts(authors, gap=4)["train"]), everything(ShapePairs(ShapesConfig(5), "train", 32))
    torch.testing.assert_close(read[:2], drawn[:2], atol=0.51 / 255, rtol=0)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("test.txt", b"\n../secret\n", "line 2: there is no"),
        ("test.txt", "test_000000".encode("utf-16"), "not UTF-8"),
        ("test_000000_im2.png", None, "test_000000_im2.png is missing"),
    ],
)
def test_bad_pairs(authors, name, content, message):
    (authors / name).unlink()
    if content:
        (authors / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        parts(authors)


@pytest.fixture
def clips(tmp_path, write_video):
    """Of 12 frames each, in every form."""
    for clip in range(9):
        frames = [frame(clip, number) for number in range(12)]
        if clip % 3 == 0:
            write_video(tmp_path / f"clip é {clip}.MP4", frames)
        elif clip % 3 == 1:
            frames[0].save(tmp_path / f"{clip}.gif", save_all=True, append_images=frames[1:], duration=40)
        else:
            (tmp_path / str(clip)).mkdir()
            for number, picture in enumerate(frames):
                picture.save(tmp_path / str(clip) / f"frame{number}.png")
    frame(0, 0).save(tmp_path / "thumbnail.jpg")
    (tmp_path / "._0.mp4").write_text("not a video")
    return tmp_path


def test_pairs_stay_inside_a_clip_and_clips_inside_a_part(clips):
    found = {name: everything(part) for name, part in parts(clips, gap=2).items()}
    assert sorted(label for pairs in found.values() for label in labels(pairs.first)) == [
        (clip, number) for clip in range(9) for number in range(10)
    ]
    for pairs in found.values():
        assert labels(pairs.second) == [(clip, number + 2) for clip, number in labels(pairs.first)]
    assert [len({clip for clip, _ in labels(pairs.first)}) for pairs in found.values()] == [7, 1, 1]


def test_only_training_pairs_are_mirrored_and_reversed(authors):
    dataset = parts(authors, flip=True, reverse=True)["train"]
    first, second = (frames[0] for frames in dataset.__getitems__([3])[:2])
    drawn = dataset.__getitems__([Draw(3, seed) for seed in range(4)])
    assert torch.equal(drawn.first, torch.stack([first, first.flip(2), second, second.flip(2)]))
    assert torch.equal(drawn.second, drawn.first.roll(2, 0))


def test_the_cache_follows_the_files(clips):
    def sums():
        return np.asarray(parts(clips)["train"].cached.frames()).sum()

    before = sums()
    Image.new("RGB", (40, 40), "white").save(clips / "2/frame3.png")
    assert sums() - before == 32 * 32 * (3 * 255 - 40 - 60)


def test_bad_clips(clips, monkeypatch):
    with pytest.raises(InputError, match=r"has 12 frames\. Set data\.gap"):
        parts(clips, gap=12)
    with pytest.raises(InputError, match="There is no folder"):
        parts(clips / "nothing")
    with pytest.raises(InputError, match="too few different clips"):
        motion_datamodule(MotionConfig(root=clips / "2", size=32)).test_dataloader()
    with monkeypatch.context() as patch, pytest.raises(InputError, match="has over 5 frames"):
        patch.setattr("oneview.media.video.MOST_FRAMES", 5)
        parts(clips, crop=30)
    (clips / "1.gif").write_text("nothing")
    with pytest.raises(InputError, match=r"1\.gif is not a readable video"):
        parts(clips)


def test_pairs_with_no_parts_are_not_divided(authors):
    for number, path in enumerate(sorted(authors.glob("*.png"))):
        path.rename(authors / f"{number // 2}{path.name[-8:]}")
    for path in authors.glob("*.txt"):
        path.unlink()
    with pytest.raises(InputError, match="could leak"):
        parts(authors)


def test_a_pair_in_two_lists_is_not_trained_on(authors, capsys):
    (authors / "test.txt").write_text("train_000001\n")
    assert len(parts(authors)["train"]) == 4 and "Leaving out 1 of the train clips" in capsys.readouterr().out


def test_a_clip_saved_in_two_forms_stays_in_one_part(clips):
    for clip in (2, 5, 8):
        frames = [frame(clip, number) for number in range(12)]
        frames[0].save(clips / f"copy of {clip}.gif", save_all=True, append_images=frames[1:], duration=40)
    found = [{clip for clip, _ in labels(everything(part).first)} for part in parts(clips).values()]
    assert sorted(clip for part in found for clip in part) == list(range(9))


@pytest.mark.parametrize(
    "names",
    [
        ["0", "0.04", "0.25", "0.5", "1", "1.125", "10"],
        ["t=9.5s", "t=9.75s", "t=10s", "t=10.25s"],
        ["shot1.1", "shot1.2", "shot1.9", "shot1.10", "shot1.11"],
    ],
)
def test_frames_are_played_in_the_order_of_their_numbers_and_not_replaced_by_a_gif(names, tmp_path, capsys):
    for number, name in enumerate(names):
        frame(0, number).save(tmp_path / f"{name}.png")
    frame(1, 0).save(tmp_path / "preview.gif", save_all=True, append_images=[frame(1, 1)])
    frame(2, 0).save(tmp_path / "cover.jpg")
    pairs = everything(parts(tmp_path, split="all")["test"])
    assert labels(pairs.second) == [(0, number) for number in range(1, len(names))]
    assert f"Not used in {tmp_path}: 1 .gif, 1 .jpg\n" in capsys.readouterr().out


def test_the_frames_of_a_trimmed_copy_are_not_trained_on(tmp_path):
    for part, numbers in (("train", range(12)), ("test", range(4, 9))):
        (tmp_path / part / "clip").mkdir(parents=True)
        for number in numbers:
            frame(0, number).save(tmp_path / part / f"clip/{number}.png")
    assert [number for _, number in labels(everything(parts(tmp_path)["train"]).first)] == [0, 1, 2, 3, 8, 9, 10]
