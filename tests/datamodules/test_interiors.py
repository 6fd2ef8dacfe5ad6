import json

import numpy as np
import pytest
import torch
from PIL import Image

from oneview.datamodules.furniture.generate import DetailedFurnitureConfig, FurnitureConfig, generate_furniture
from oneview.datamodules.interiors.catalogue import Catalogue
from oneview.datamodules.interiors.lighting import illuminate
from oneview.datamodules.interiors.parts import Workshop
from oneview.datamodules.interiors.staging import floor_alone
from oneview.datamodules.manifest.generate import MeshScenesConfig, generate_mesh_scenes
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d.datamodule import Pix3DDataModule
from oneview.datamodules.shapenet.generate import generate_renderings
from oneview.errors import InputError
from oneview.meshes import read_mesh, write_mesh
from oneview.meshes.batch import merge

FEW = {"train_shapes": 12, "val_shapes": 0, "test_shapes": 4, "views": 2, "side": 96}


@pytest.fixture
def backdrops(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (50, 30), "magenta").save(tmp_path / "photos/wall.png")
    return tmp_path / "photos"


def test_every_design_stands_on_the_floor_at_a_size_that_furniture_has():
    catalogue = Catalogue(0, "train", 200)
    for piece in map(catalogue.piece, range(200)):
        low, high = piece.mesh.vertices.aminmax(dim=0)
        assert abs(low[1]) < 0.03 and (high - low).min() > 0.25 and (high - low).max() < 2.9, piece.category
        assert len(piece.materials) == len(piece.dressed.faces)
        assert piece.dressed.faces[: len(piece.mesh.faces)].equal(piece.mesh.faces)


def test_the_loader_finds_each_piece_on_its_mask_and_no_shape_in_two_parts(tmp_path, backdrops):
    generate_furniture(tmp_path / "rooms", DetailedFurnitureConfig(**FEW, backdrops=backdrops))
    data = Pix3DDataModule(MeshDataConfig(root=tmp_path / "rooms", split="generated"))
    train, test = (data.parts[split].records for split in ("train", "test"))
    assert len(train) == 24 and max(len(record.objects) for record in train) > 1
    assert data.skipped["train"] == 0 and data.mask_iou["train"] > 0.95
    meshes = [{found.mesh for record in records for found in record.objects} for records in (train, test)]
    assert not meshes[0] & meshes[1]
    pixels = np.stack([np.asarray(Image.open(record.image)) for record in train]).astype(int)
    assert (np.abs(pixels - [255, 0, 255]).max(3) < 20).mean((1, 2)).max() > 0.2

    Image.new("RGB", (50, 30)).save(backdrops / "wall.png")
    with pytest.raises(InputError, match="files that have changed"):
        generate_furniture(tmp_path / "rooms", DetailedFurnitureConfig(**FEW, backdrops=backdrops))


def test_bad_backdrops_are_refused_before_anything_is_written(tmp_path, backdrops):
    (backdrops / "broken.jpg").write_text("not a photo")
    for generate, config, message in (
        (generate_furniture, DetailedFurnitureConfig(backdrops=backdrops), "broken.jpg"),
        (generate_furniture, DetailedFurnitureConfig(backdrops=tmp_path / "none"), "not a folder of photos"),
        (generate_furniture, FurnitureConfig(backdrops=backdrops), "needs style=detailed"),
        (generate_renderings, DetailedFurnitureConfig(), "take no style"),
    ):
        with pytest.raises(InputError, match=message):
            generate(tmp_path / "out", config)
    assert not (tmp_path / "out").exists()


def test_the_floor_is_darker_under_a_slab_than_beside_it():
    shop = Workshop()
    shop.box((-0.6, 0.6), (0.2, 0.25), (-0.6, 0.6))
    casters = merge([*shop.parts, *floor_alone().parts])
    points = torch.tensor([[0.0, 0, 0], [1.5, 0, 0]]).T
    up = torch.tensor([[0.0, 1, 0]] * 2).T
    light = illuminate(points, up, torch.tensor([0.0, 1, -3]), casters, 2, np.random.default_rng(0))
    assert light.unshadowed_share[0] < 0.5 and light.unshadowed_share[1] > 0.95


def test_each_class_is_turned_by_its_own_front(tmp_path, box_mesh):
    for name, length in (("chair", 4), ("sofa", 5)):
        write_mesh(tmp_path / f"meshes/{name}/a.obj", box_mesh((0, 1), (0, length), (0, 2)))
    settings = {"meshes": tmp_path / "meshes", "up": "+z", "front": "-y", "scenes": 1, "side": 32}
    generate_mesh_scenes(tmp_path / "out", MeshScenesConfig(**settings, fronts={"sofa": "-x"}))
    longest = {}
    for entry in json.loads((tmp_path / "out/manifest.json").read_text()):
        (labels,) = entry["objects"]
        longest[labels["class"]] = int(read_mesh(tmp_path / "out" / labels["mesh"]).vertices.amax(0).argmax())
    assert longest == {"chair": 2, "sofa": 0}
    with pytest.raises(InputError, match=r"fronts\.sofas names no class"):
        generate_mesh_scenes(tmp_path / "other", MeshScenesConfig(**settings, fronts={"sofas": "-x"}))
