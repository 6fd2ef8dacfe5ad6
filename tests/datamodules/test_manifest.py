import json
import shutil

import numpy as np
import pytest
import torch
import trimesh
from PIL import ExifTags, Image, ImageOps

from oneview.datamodules.manifest.datamodule import ManifestDataModule
from oneview.datamodules.manifest.generate import MeshScenesConfig, generate_mesh_scenes
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.mesh_folder import read_mesh_folder
from oneview.errors import InputError
from oneview.kernels import rasterize
from oneview.meshes.export import write_mesh


def load(root, **settings):
    return ManifestDataModule(MeshDataConfig(root, **{"classes": [], "short_side": 64} | settings))


def overlaps(scene):
    for body, mask in zip(scene.bodies, scene.masks > 0, strict=True):
        drawn = rasterize(body.mesh.vertices[None], body.mesh.faces, scene.intrinsics, mask.shape).mask[0]
        yield (drawn & mask).sum() / (drawn | mask).sum()


def test_scenes_from_a_folder_of_meshes_line_up(own_meshes, tmp_path):
    generate_mesh_scenes(tmp_path, MeshScenesConfig(own_meshes, up="+z", scenes=6, side=64))
    data = load(tmp_path)
    assert data.config.classes == ["box", "object"] and [len(part) for part in data.parts.values()] == [6, 1, 1]
    assert all(min(overlaps(part[n])) > 0.99 for part in data.parts.values() for n in range(len(part)))
    assert data.preview().width > 1000


def test_every_class_keeps_a_shape_for_training(tmp_path):
    for number, name in enumerate(["mug/a", "box/a", "cone/a", "cone/b"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        trimesh.creation.box([1, 2 + number, 0.5]).export(tmp_path / f"{name}.obj")
    splits = read_mesh_folder(tmp_path, "auto", has_classes=True).splits
    assert {path.parent.name for path in splits["train"]} == {"mug", "box", "cone"}
    assert sum(map(len, splits.values())) == 4 and "val" not in splits


@pytest.fixture
def entries(tmp_path, box_mesh):
    """Worked by hand: at a focal length of 40 and a depth of 2, a slab 1 wide covers 20 pixels."""
    write_mesh(tmp_path / "slab.obj", box_mesh((-1, 1), (-1, 1), (0, 0.002)))
    for name, box in (("left", (6, 22, 26, 42)), ("right", (46, 32, 66, 52))):
        (mask := Image.new("L", (72, 64))).paste(255, box)
        mask.save(tmp_path / f"{name}.png")
    common = {"mesh": "slab.obj", "rotation": torch.eye(3).tolist(), "scale": 0.5}
    objects = [
        {"class": "b", "mask": "left.png", "translation": [-1, 0, 2], **common},
        {"class": "a", "mask": "right.png", "translation": [1, 0.5, 2], **common},
    ]
    for number in range(3):
        Image.new("RGB", (72, 64)).save(tmp_path / f"{number}.jpg")
    return json.loads(json.dumps([{"image": f"{n}.jpg", "focal_length": 40, "objects": objects} for n in range(3)]))


def test_a_manifest_written_by_hand(entries, tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps(entries, indent=1).replace("\n", "\r\n"), "utf-8-sig")
    scene = load(tmp_path, split="all").parts["test"][0]
    assert scene.boxes.tolist() == [[6, 22, 26, 42], [46, 32, 66, 52]] and scene.labels.tolist() == [2, 1]
    assert min(overlaps(scene)) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"principal_pont": [1, 2]}, "entry 1: the key 'principal_pont' is not one of"),
        ({"part": "test"}, "in every entry or in none"),
        ({"image": "0.jpg"}, "listed twice"),
        ({"focal_length": -1}, "must be positive"),
        ({"image": "gone.jpg"}, "gone.jpg is missing"),
        ({"rotation": [[2, 0, 0], [0, 1, 0], [0, 0, 1]]}, "perpendicular rows of length 1"),
        ({"mask": "0.jpg"}, "marks no object"),
        ({"translation": [50, 0, 2]}, r"1.jpg: the b has a mesh that projects off its mask \(IoU 0.00\)"),
        ({"translation": [-1, 0, 0.2]}, "projects off its mask"),
        ({"focal_length": 1.5}, "was it given in millimetres"),
        ({"rotation": [[1, 0, 0], [0, -1, 0], [0, 0, 1]]}, "is a reflection"),
        ({"mask": "inverted.png"}, "inverted.png, that is inverted"),
        ({"mask": "white.png"}, "white.png, that covers the whole photo"),
        ({"class": "B "}, "'B ' and 'b' differ only in case or spaces"),
    ],
)
def test_bad_entries(entries, tmp_path, change, message):
    ImageOps.invert(Image.open(tmp_path / "left.png")).save(tmp_path / "inverted.png")
    Image.new("L", (72, 64), 255).save(tmp_path / "white.png")
    (entries[1]["objects"][0] if change.keys() & {"rotation", "translation", "mask", "class"} else entries[1]).update(
        change
    )
    (tmp_path / "manifest.json").write_text(json.dumps(entries))
    with pytest.raises(InputError, match=message):
        load(tmp_path).prepare_data()


def test_meshes_that_all_lie_partly_off_their_masks_are_refused(entries, tmp_path):
    for entry in entries:
        entry["principal_point"] = [35.5, 31.5 + 8]
    (tmp_path / "manifest.json").write_text(json.dumps(entries))
    with pytest.raises(InputError, match="cover a median of only 65%"):
        load(tmp_path).prepare_data()


def test_a_mask_may_leave_out_what_is_hidden(entries, tmp_path):
    (mask := Image.new("L", (72, 64))).paste(255, (6, 22, 12, 42))
    mask.save(tmp_path / "left.png")
    (tmp_path / "manifest.json").write_text(json.dumps(entries))
    assert len(load(tmp_path, split="all").parts["train"]) == 3


def test_a_mesh_in_map_coordinates_keeps_its_shape(entries, tmp_path):
    far = np.array([400_000.3, 5_400_000.3, 100])
    trimesh.load(tmp_path / "slab.obj").apply_translation(far).export(tmp_path / "slab.obj")
    for labels in entries[0]["objects"]:
        labels["translation"] = (labels["translation"] - labels["scale"] * far).tolist()
    (tmp_path / "manifest.json").write_text(json.dumps(entries[:1]))
    assert min(overlaps(load(tmp_path, split="all").parts["test"][0])) == 1


def test_photos_of_one_shape_stay_in_one_part(tmp_path):
    """Each of ten shapes is in two files, which the manifest's photos take turns to name."""
    (tmp_path / "meshes").mkdir()
    for number in range(10):
        trimesh.creation.box([1, 0.2 + 0.07 * number, 0.6]).export(tmp_path / f"meshes/{number}.obj")
    generate_mesh_scenes(root := tmp_path / "data", MeshScenesConfig(tmp_path / "meshes", scenes=32, side=48))
    entries = json.loads((root / "manifest.json").read_text())
    for number, entry in enumerate(entries):
        del entry["part"]
        if number % 2:
            labels = entry["objects"][0]
            trimesh.load(root / labels["mesh"]).export((root / labels["mesh"]).with_suffix(".stl"))
            labels["mesh"] = labels["mesh"].replace(".ply", ".stl")
    (root / "manifest.json").write_text(json.dumps(entries))
    shapes = [{record.objects[0].mesh.stem for record in part.records} for part in load(root).parts.values()]
    assert [len(part) for part in shapes] == [8, 1, 1] and len(set.union(*shapes)) == 10


def test_a_manifest_of_one_shape_cannot_be_divided(entries, tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps(entries))
    with pytest.raises(InputError, match="all share shapes, so none can be held out"):
        load(tmp_path).test_dataloader()


def test_generating_follows_split_folders_and_notices_changed_meshes(own_meshes, tmp_path):
    for name, source in (("Train/a.obj", "box/a.obj"), ("Train/c.glb", "box/c.glb"), ("test/e.off", "e.off")):
        (tmp_path / "in/crate" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(own_meshes / source, tmp_path / "in/crate" / name)
    trimesh.load(own_meshes / "e.off").apply_scale(0.01).export(tmp_path / "in/crate/Train/e in metres.stl")
    config = MeshScenesConfig(tmp_path / "in", scenes=2, side=32)
    for _ in ("generated", "already complete"):
        generate_mesh_scenes(tmp_path / "out", config)
    assert sorted(path.stem for path in tmp_path.glob("out/meshes/*")) == ["test_0", "train_0", "train_1"]
    assert load(tmp_path / "out").config.classes == ["crate"]

    shutil.copy(own_meshes / "box/deeper/b.STL", tmp_path / "in/crate/Train")
    with pytest.raises(InputError, match="files that have changed since"):
        generate_mesh_scenes(tmp_path / "out", config)


@pytest.mark.parametrize("saved_as", ["jpeg", "palette", "turned by EXIF"])
def test_masks_as_tools_save_them_give_the_same_scene(entries, tmp_path, saved_as):
    mask = Image.open(tmp_path / "left.png").copy()
    if saved_as == "jpeg":
        mask.save(tmp_path / "left.png", "jpeg", quality=60)
    elif saved_as == "palette":
        (labels := mask.point(lambda value: value // 255).convert("P")).putpalette([68, 1, 84, 253, 231, 37])
        labels.save(tmp_path / "left.png")
    else:
        (exif := Image.Exif())[ExifTags.Base.Orientation] = 3
        mask.rotate(180).save(tmp_path / "left.png", exif=exif)
    (tmp_path / "manifest.json").write_text(json.dumps(entries))
    scene = load(tmp_path, split="all").parts["test"][0]
    assert scene.boxes[0].tolist() == [6, 22, 26, 42] and min(overlaps(scene)) == 1
