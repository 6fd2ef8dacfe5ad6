import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from oneview.datamodules.mesh_folder import class_of
from oneview.datamodules.photos.datamodule import PhotosConfig, PhotosDataModule
from oneview.datamodules.shape_identity import group_shapes, shape_signature
from oneview.datamodules.splits import sort_into_sources, split_named_by
from oneview.errors import InputError
from oneview.folders import list_files
from oneview.meshes.files import read_centred_mesh


def write_photos(root, **shades):
    """Write a flat picture of each shade into its folder, whose name has `__` for a slash."""
    for folder, values in shades.items():
        (root / folder.replace("__", "/")).mkdir(parents=True, exist_ok=True)
        for shade in values:
            Image.new("L", (8, 8), shade).save(root / folder.replace("__", "/") / f"{shade}.png")


def shades(root, **settings):
    parts = PhotosDataModule(PhotosConfig(root=root, **settings)).parts
    return {name: sorted(part.arrays["image"][part.rows, 0, 0, 0].tolist()) for name, part in parts.items()}


@pytest.mark.parametrize(
    ("names", "split"),
    [
        (["Train", "TRAINING", "trainset", "train2017", "trainA", "seg_train", "Training Set", "train_val"], "train"),
        (["val", "Valid", "validation", "val2017", "dev", "eval"], "val"),
        (["Test", "testing", "testB", "test-images", "cats_test", "holdout", "held out"], "test"),
        (["cats", "contest", "restraint", "valley", "latest", "train_test_split", "2017"], None),
    ],
)
def test_the_usual_spellings(names, split):
    assert [split_named_by(name) for name in names] == [split] * len(names)


@pytest.mark.parametrize(
    "folders",
    [
        ("Train", "Valid", "Test"),
        ("cats__train", "cats__validation", "cats__test"),
        ("cats__training", "dogs__val", "dogs__testing"),
        ("catstrain", "catsval", "catstest"),
        ("CelebATrain", "UCFVal", "testphotos"),
        ("train__test_tube", "val__test_tube", "test__train"),
    ],
)
def test_the_users_folders_are_the_split(tmp_path, folders):
    write_photos(tmp_path, **dict(zip(folders, ([1, 2, 3], [4], [5, 6]), strict=True)))
    assert shades(tmp_path) == {"train": [1, 2, 3], "val": [4], "test": [5, 6]}


def test_file_names_are_the_split_if_all_have_one():
    paths = [Path("/no/train_1.jpg"), Path("/no/train_2.jpg"), Path("/no/Test 1.jpg")]
    assert sort_into_sources(Path("/no"), paths, "auto", "key") == {"train": paths[:2], "test": paths[2:]}
    assert list(sort_into_sources(Path("/no"), [paths[2], Path("/no/cat.jpg")], "auto", "key")) == ["pool"]
    with pytest.raises(InputError, match=r"Test 1\.jpg looks held out, but /no/cover\.jpg is in no part"):
        sort_into_sources(Path("/no"), [*paths, Path("/no/cover.jpg")], "auto", "key")


@pytest.mark.parametrize(
    ("path", "name"),
    [("chair/train/a", "chair"), ("Test/Chair/old/a", "Chair"), ("chairs_train/a", "chairs"), ("val2017/a", "object")],
)
def test_a_meshs_class_is_not_its_split(path, name):
    assert class_of(Path("root", path), Path("root"), "auto") == name


@pytest.mark.parametrize(
    "folders",
    [
        ("train", "car", "bus"),
        ("test", "photos"),
        ("training_data__train_set", "training_data__test_set"),
        ("trainval__train2017", "trainval__val2017"),
        ("cats__train", "cats__test", "dogs"),
        ("train__train", "train__test", "car__train"),
    ],
)
def test_an_ambiguous_layout_is_asked_about_and_can_be_drawn_instead(tmp_path, folders):
    write_photos(tmp_path, **{folder: range(10 * n, 10 * n + 10) for n, folder in enumerate(folders)})
    with pytest.raises(InputError, match=r"part.*data\.split=drawn"):
        shades(tmp_path)
    assert [len(part) for part in shades(tmp_path, split="drawn").values()] == [n * len(folders) for n in (8, 1, 1)]


def test_what_lies_beside_the_parts_is_counted(tmp_path, capsys):
    write_photos(tmp_path, train=[1], test=[2], rejects=[3, 4])
    for name in ("train/1.XMP", "README", ".DS_Store"):
        (tmp_path / name).touch()
    assert shades(tmp_path) == {"train": [1], "test": [2]}
    assert capsys.readouterr().out == f"Not used in {tmp_path}: 2 .png, 1 .xmp, 1 with no suffix\n"


def test_copies_links_and_other_formats_stay_in_one_part(tmp_path):
    write_photos(tmp_path, photos=range(30))
    for path in list(tmp_path.glob("photos/*")):
        shutil.copy(path, tmp_path / f"{path.stem} (1).png")
        (tmp_path / f"link to {path.name}").symlink_to(path)
        Image.open(path).convert("RGB").save(tmp_path / f"{path.stem}.bmp")
    found = shades(tmp_path)
    assert [(len(part), len(set(part))) for part in found.values()] == [(96, 24), (12, 3), (12, 3)]


def test_moving_renaming_and_resizing_leave_the_draw_alone(tmp_path):
    write_photos(tmp_path, photos=range(30))
    before = shades(tmp_path)
    for path in list(tmp_path.glob("photos/*")):
        path.rename(tmp_path / f"renamed {255 - int(path.stem)}.png")
    assert shades(tmp_path, size=128, crop=4) == before


def test_the_training_copy_of_a_held_out_photo_is_left_out_unless_the_split_is_published(tmp_path, capsys):
    for name in ("mine", "cat_combined"):
        write_photos(tmp_path / name, train=[1, 2, 3, 4], val=[3, 4, 5], test=[4, 6])
    assert shades(tmp_path / "mine") == {"train": [1, 2], "val": [3, 5], "test": [4, 6]}
    assert "Leaving out 2 of the train images, as the val part has the same ones" in capsys.readouterr().out
    assert shades(tmp_path / "cat_combined") == {"train": [1, 2, 3, 4], "val": [3, 4, 5], "test": [4, 6]}


def test_a_test_folder_that_links_into_train_is_not_trained_on(tmp_path):
    write_photos(tmp_path, train__a=[1, 2], train__b=[3], test=[4])
    (tmp_path / "test/b").symlink_to(tmp_path / "train/b")
    assert shades(tmp_path) == {"train": [1, 2], "test": [3, 4]}


def test_loops_of_links_list_each_file_once(tmp_path):
    write_photos(tmp_path, root__a=[1], root__b=[2], elsewhere=[3], sibling=[4])
    links = {"a/up": "..", "a/above": "../..", "a/b": "../b", "b/a": "../a", "out": "../elsewhere", "self": "self"}
    for name, target in links.items():
        (tmp_path / "root" / name).symlink_to(target)
    found = [path.relative_to(tmp_path / "root").as_posix() for path in list_files(tmp_path / "root")]
    assert found == ["a/1.png", "b/2.png", "out/3.png", "self"]


def test_one_shape_is_recognised_in_any_format_units_axes_and_triangles(tmp_path):
    random = np.random.default_rng(0)
    signatures = []
    for _ in range(20):
        shape = trimesh.convex.convex_hull(random.normal(size=(12, 3)))
        moved = shape.copy().apply_transform(trimesh.transformations.random_rotation_matrix(random.random(3)))
        for name, mesh in {"a.obj": shape, "b.stl": moved.apply_scale(1000), "c.glb": shape.subdivide()}.items():
            mesh.export(tmp_path / name)
            signatures.append(shape_signature(read_centred_mesh(tmp_path / name)[0]))
    groups = group_shapes(signatures).reshape(20, 3)
    assert (groups == groups[:, :1]).all() and len(set(groups[:, 0])) == 20
