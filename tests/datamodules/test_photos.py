import numpy as np
import pytest
import torch
from PIL import Image
from skimage.data import astronaut

from oneview.datamodules.base import Draw
from oneview.datamodules.photos.datamodule import PhotosConfig
from oneview.datamodules.symmetric.generate import CarsConfig, generate_cars
from oneview.datamodules.symmetric.objects import mask
from oneview.errors import InputError
from oneview.lightning_modules.unsup3d import PAPER
from oneview.media.cropping import Box, cut_out, face_box
from oneview.meshes.export import write_mesh

NOISE = np.random.default_rng(0).integers(0, 256, (218, 178, 3), np.uint8)


def save(path, pixels=NOISE):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, "png")


def parts(root, **settings):
    return PAPER.datamodule(PhotosConfig(root=root, workers=0, **settings), 0).parts


def sizes(found):
    return {name: len(part) for name, part in found.items()}


def cropped(left, top, right, bottom):
    return np.asarray(Image.fromarray(NOISE[top:bottom, left:right]).resize((64, 64), Image.Resampling.BILINEAR))


@pytest.mark.parametrize(
    ("folder", "name", "text"),
    [
        ("img_align_celeba", "list_eval_partition.txt", "a.jpg 0\nb.jpg 0\nc.jpg 1\nd.jpg 2\n"),
        (
            "Img/img_align_celeba",
            "Eval/list_eval_partition.txt",
            "\ufeffa.jpg\t0\r\n\r\nb.jpg  0 \r\nc.jpg 1\r\nd.jpg 2",
        ),
        (
            "img_align_celeba/img_align_celeba",
            "list_eval_partition.csv",
            'image_id,partition\na.jpg,0\n"b.jpg",0\nc.jpg,1\nd.jpg,2\n,\n',
        ),
        (
            "img_align_celeba",
            "list_eval_partition.csv",
            ",partition,image_id,note\n0,0,a.jpg,\n1,0.0,b.jpg,two words\n2,1,c.jpg,\n3,2,d.jpg,\n",
        ),
    ],
    ids=["official", "edited on Windows", "Kaggle", "through pandas"],
)
def test_aligned_celeba(tmp_path, folder, name, text):
    for image in "abcd":
        save(tmp_path / folder / f"{image}.jpg")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(text.encode())
    save(tmp_path / "test_results/a.png")
    config = PhotosConfig(root=tmp_path, layout="celeba")
    found = PAPER.datamodule(config, 0).parts
    assert sizes(found) == {"train": 2, "val": 1, "test": 1} and config.crop == [81, 35, 108, 108]
    assert config.source_size == [178, 218]
    assert (found["test"].arrays["image"][0] == cropped(35, 81, 143, 189)).all()


def test_original_celeba_with_the_authors_boxes(tmp_path):
    save(tmp_path / "img_celeba/a.jpg")
    (tmp_path / "celeba_crop_bbox.txt").write_text("a.jpg 0 10 20 100 120\na.jpg 2 -30 0 64 64\n")
    found = parts(tmp_path, layout="celeba")
    assert (found["train"].arrays["image"][0] == cropped(10, 20, 110, 140)).all()
    assert (found["test"].arrays["image"][0] == np.pad(NOISE[:64, :34], ((0, 0), (30, 0), (0, 0)), "edge")).all()
    (tmp_path / "celeba_crop_bbox.txt").write_text("a.jpg 0 10 20 100 120\na.jpg 3 0 0 9 9\n")
    with pytest.raises(InputError, match="line 2: expected a file name, then 0, 1 or 2, then x, y"):
        parts(tmp_path, layout="celeba")


@pytest.mark.parametrize(
    ("crop", "box"), [(None, (0, 20, 178, 198)), (170, (4, 24, 174, 194)), ([8, 14, 100, 90], (14, 8, 104, 108))]
)
def test_crops(tmp_path, crop, box):
    for part in ("train", "val"):
        save(tmp_path / part / "a.png")
    assert (parts(tmp_path, crop=crop)["test"].arrays["image"][0] == cropped(*box)).all()


@pytest.mark.parametrize(
    ("crop", "message"), [(200, "does not fit .* 178 x 218"), ("big", "data.crop must be"), ([1, 2], "must be")]
)
def test_bad_crops(tmp_path, crop, message):
    for name in "abc":
        save(tmp_path / f"{name}.png")
    with pytest.raises(InputError, match=message):
        parts(tmp_path, crop=crop)


def test_a_plain_folder_is_divided_without_overlap_and_bad_files_are_named(tmp_path, capsys):
    for number in range(40):
        save(tmp_path / f"album {number % 2}" / f"{number}.JPG", np.full((9, 9), number, np.uint8))
    for name in (".DS_Store", "._1.JPG", "notes.txt"):
        (tmp_path / name).write_text("not a photo")
    shades = {name: part.arrays["image"][part.rows, 0, 0, 0].tolist() for name, part in parts(tmp_path).items()}
    assert sizes(shades) == {"train": 32, "val": 4, "test": 4}
    assert sorted(shade for own in shades.values() for shade in own) == list(range(40))

    damaged = next(tmp_path.glob(f"*/{shades['train'][0]}.JPG"))
    damaged.write_bytes(b"")
    assert sum(sizes(parts(tmp_path)).values()) == 39 and str(damaged) in capsys.readouterr().out


def test_depth_and_keypoints_follow_the_crop_and_the_flip(tmp_path):
    ramp = np.tile(np.arange(100, dtype=np.uint8), (100, 1))
    for part in ("train", "test"):
        save(tmp_path / part / "image/1_image.png", ramp)
        save(tmp_path / part / "depth/1_depth.png", ramp)
        (tmp_path / part / "image/1_image.keypoints").write_text("20 30 1.5\n")
    dataset = parts(tmp_path, layout="synface", crop=64)["test"]
    scored, drawn = dataset.__getitems__([0]), dataset.__getitems__([Draw(0, 0), Draw(0, 1)])
    assert scored.keypoints.tolist() == [[[2, 12, 1.5]]]
    assert scored.depth[0, 12, 2] == pytest.approx(1.1 - 0.2 * 20 / 255)
    assert drawn.image[1].equal(drawn.image[0].flip(-1)) and drawn.depth[1].equal(scored.depth[0].flip(-1))


def test_perturbation_paints_one_repeatable_patch_and_leaves_the_depth(masks):
    clean, painted = (parts(masks, layout="synface", perturb=on)["test"] for on in (False, True))
    before, after = clean.__getitems__([0, 1]), painted.__getitems__([0, 1])
    changed = (before.image != after.image).any(1).float().mean((1, 2))
    assert ((changed > 0.03) & (changed <= 0.25)).all() and before.depth.equal(after.depth)
    assert painted.__getitems__([1]).image[0].equal(after.image[1])


def test_generated_masks_are_symmetric():
    subject = mask(np.random.default_rng(0))
    vertices, albedo = subject.mesh.vertices.view(48, 48, 3), subject.albedo.view(48, 48, 3)
    torch.testing.assert_close((vertices.flip(1) * torch.tensor([-1, 1, 1]), albedo.flip(1)), (vertices, albedo))


def test_cars_are_seen_from_above_with_their_length_upright(tmp_path, box_mesh):
    for name, height in zip("abc", (0.08, 0.1, 0.12), strict=True):
        write_mesh(tmp_path / "meshes" / name / "model.obj", box_mesh((0, 4), (0, height), (0, 1)))
    generate_cars(tmp_path / "cars", CarsConfig(tmp_path / "meshes", views=2))
    found = parts(tmp_path / "cars", layout="synface")
    assert sizes(found) == {"train": 2, "val": 2, "test": 2}
    for foreground in found["test"].__getitems__([0, 1]).foreground:
        assert 48 < foreground.any(1).sum() < 60 and 10 < foreground.sum(1).max() < 17


def test_the_face_detector_frames_a_portrait():

    top, left, height, width = face_box(Image.fromarray(astronaut()).resize((1024, 1024)))
    assert abs(left + width / 2 - 446) < 20 and abs(top + height / 2 - 245) < 25 and 150 < width < 240
    assert face_box(Image.new("RGB", (200, 200))) is None and face_box(Image.new("RGB", (1000, 1))) is None


def test_a_box_wholly_outside_repeats_the_edge():
    assert (np.asarray(cut_out(Image.fromarray(NOISE), Box(-99, -99, 10, 10), 4)) == NOISE[0, 0]).all()


def test_the_mean_depth_baseline_ignores_the_backdrop(tmp_path):
    for part in ("train", "test"):
        for number, greys in enumerate([(0, 100, 50), (0, 200, 0)]):
            depth = np.tile(np.repeat(np.uint8(greys), [20, 20, 24]), (64, 1))
            for kind in ("image", "depth"):
                save(tmp_path / part / kind / f"{number}.png", depth)
    mean = parts(tmp_path, layout="synface")["test"].mean_depth
    assert mean[0, [0, 30, 60]].tolist() == pytest.approx([1.1 - 0.2 * grey / 255 for grey in (0, 150, 50)])


@pytest.mark.parametrize("side", [64, 256])
def test_a_portrait_that_is_cropped_already_is_not_zoomed(side):
    photo = Image.fromarray(astronaut())
    assert face_box(cut_out(photo, face_box(photo), side)) == (0, 0, side, side)
