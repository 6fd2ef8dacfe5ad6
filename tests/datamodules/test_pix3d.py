import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d.datamodule import Pix3DDataModule
from oneview.datamodules.pix3d.records import read_index, read_split_file
from oneview.errors import InputError
from oneview.kernels import rasterize
from oneview.meshes.export import write_mesh


@pytest.fixture
def root(furniture, tmp_path):
    return shutil.copytree(furniture, tmp_path / "my données")


def datamodule(root, split="all", **settings):
    return Pix3DDataModule(MeshDataConfig(root=root, split=split, workers=0, short_side=64, **settings))


def edit(root, number, **changes):
    entries = json.loads((root / "pix3d.json").read_text())
    entries[number] = {key: value for key, value in (entries[number] | changes).items() if value is not None}
    (root / "pix3d.json").write_text(json.dumps(entries))
    return entries[number]


def test_the_camera_is_converted_at_the_door(tmp_path):
    entry = {"img": "a.jpg", "mask": "a.png", "model": "a.obj", "category": "bed", "img_size": [400, 200]}
    entry |= {"bbox": [1, 2, 30, 40], "focal_length": 16, "rot_mat": np.eye(3).tolist(), "trans_mat": [1, 2, 4]}
    (tmp_path / "pix3d.json").write_text(json.dumps([entry]), encoding="utf-8-sig")
    (record,) = read_index(tmp_path / "pix3d.json")
    assert record.size == (200, 400) and record.camera == (200, 199.5, 99.5)
    assert record.objects[0].pose == ((-1, 0, 0, -1), (0, -1, 0, -2), (0, 0, 1, 4))


def test_split_files_and_the_raw_index_agree(furniture):
    parts = [read_split_file(furniture / f"pix3d_generated_{part}.json") for part in ("train", "val", "test")]
    assert [record for part in parts for record in part] == read_index(furniture / "pix3d.json")


@pytest.mark.parametrize("mirrored", [False, True])
def test_mesh_mask_and_box_line_up_after_resizing(furniture, mirrored):
    dataset = datamodule(furniture).parts["train"]
    dataset.config.short_side = 192
    for number in range(7):
        scene = dataset.load(number, mirrored, resize_masks=True)
        vertices, faces = scene.bodies[0].mesh
        drawn, mask = rasterize(vertices[None], faces, scene.intrinsics, (192, 192)).mask[0], scene.masks[0] > 0
        assert (drawn & mask).sum() / (drawn | mask).sum() > 0.8
        assert_close(drawn.nonzero().float().mean(0), mask.nonzero().float().mean(0), atol=0.7, rtol=0)
        assert scene.boxes[0].tolist() == list(Image.fromarray(mask.numpy()).getbbox())


def test_images_may_hold_several_objects_or_none(root):
    path = root / "pix3d_generated_test.json"
    content = json.loads(path.read_text())
    content["annotations"][1] = content["annotations"][0] | {"category_id": 2}
    path.write_text(json.dumps(content))
    dataset = datamodule(root, "generated").parts["test"]
    assert [dataset[number].labels.tolist() for number in range(3)] == [[1, 2], [], [3]]
    assert dataset[1].boxes.shape == (0, 4) and dataset[1].masks.shape == (0, 96, 96)


def test_unusable_records_are_named_and_counted(root, capsys):
    Image.new("L", (5, 5)).save(root / edit(root, 0)["mask"])
    edit(root, 1, trans_mat=[0, 0, -3])
    edit(root, 2, trans_mat=[0, 0, 0.05])
    (root / "flat.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    edit(root, 3, model="flat.obj", rot_mat=np.eye(3).tolist())
    for _ in ("checked", "cached"):
        facts = datamodule(root).provenance({"images": 15}).facts
        assert facts == {"paper_split": 0, "skipped_train": 4, "skipped_test": 2}
        printed = capsys.readouterr().out
        assert all(text in printed for text in ("is 5 x 5", "is behind the", "reaches behind the", "no depth extent"))


def test_every_broken_file_is_named_even_after_a_clean_check(root):
    datamodule(root).prepare_data()
    photo, mask, mesh = root / edit(root, 0)["img"], root / edit(root, 1)["mask"], root / edit(root, 2)["model"]
    photo.write_bytes(photo.read_bytes()[:1500])
    mask.unlink()
    mesh.write_text("f 1 2 3")
    with pytest.raises(InputError, match="Replace these files") as raised:
        datamodule(root).prepare_data()
    assert all(str(path) in str(raised.value) for path in (photo, mask, mesh))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rot_mat": None}, "record 3: the key 'rot_mat' is missing"),
        ({"trans_mat": [0, float("nan"), 1]}, "record 3: trans_mat must be 3 finite numbers"),
        ({"focal_length": "long"}, "focal_length must be a finite number"),
        ({"focal_length": 0}, "focal length must be positive"),
        ({"bbox": [5, 5, 5, 9]}, "bbox has no area"),
        ({"rot_mat": [[0] * 3] * 3}, "not a rotation"),
        ({"category": " "}, "expected a class's name"),
        ({"mask": [1, 2]}, "expected a file's path"),
        ({"category": "lamp"}, r"\['lamp'\]. Add them to data.classes"),
    ],
)
def test_bad_records(root, changes, message):
    edit(root, 3, **changes)
    with pytest.raises(InputError, match=message):
        datamodule(root).prepare_data()


def test_missing_data_says_how_to_get_it(root, tmp_path):
    with pytest.raises(InputError, match=r"Pix3D is not in .* `oneview data download pix3d"):
        datamodule(tmp_path / "nowhere", "s1").prepare_data()
    with pytest.raises(InputError, match=r"needs .*pix3d_s2_train.json.*data.split=generated or all"):
        datamodule(root, "s2").prepare_data()


def test_only_the_whole_of_a_papers_split_is_called_so(root):
    for part in ("train", "test"):
        (root / f"pix3d_generated_{part}.json").rename(root / f"pix3d_s1_{part}.json")
    data = datamodule(root, "s1")
    assert "not the paper's split" in data.provenance({"images": 7}).description
    dataset = data.parts["test"]
    dataset.records = [replace(dataset.records[0])] * 2530
    assert [data.provenance({"images": count}).facts["paper_split"] for count in (2530, 100)] == [1, 0]


def test_batches_do_not_depend_on_the_workers(furniture):
    loaders = [datamodule(furniture, batch_size=4) for _ in range(2)]
    loaders[1].config.workers = 1
    first, second = (torch.stack([s.image for batch in data.train_dataloader() for s in batch]) for data in loaders)
    assert first.equal(second)


def test_a_photo_in_both_parts_leaves_training_unless_the_split_is_the_papers(root, capsys):
    train, test = (json.loads((root / f"pix3d_generated_{part}.json").read_text()) for part in ("train", "test"))
    shutil.copy(root / test["images"][0]["file_name"], root / "copy.jpg")
    train["images"].append(test["images"][0] | {"id": 99, "file_name": "copy.jpg"})
    train["annotations"].append(test["annotations"][0] | {"image_id": 99})
    for name, kept in (("mine", 7), ("s1", 8)):
        for part, content in (("train", train), ("test", test)):
            (root / f"pix3d_{name}_{part}.json").write_text(json.dumps(content))
        assert len(datamodule(root, name).parts["train"]) == kept
        assert ("Leaving out 1 of the train photos" in capsys.readouterr().out) == (name == "mine")


def test_scoring_reads_only_the_test_part(root):
    (root / "pix3d_generated_train.json").write_text("damaged")
    data = datamodule(root, "generated")
    data.scoring_only = True
    assert list(data.parts) == ["test"]
    (root / "pix3d_generated_train.json").unlink()
    assert len(datamodule(root, "generated").test_dataloader()) == 7
    with pytest.raises(InputError, match="can only be scored"):
        datamodule(root, "generated").train_dataloader()


def test_a_box_given_as_width_and_height_is_caught(root):
    edit(root, 3, bbox=[0, 0, 9, 9])
    with pytest.raises(InputError, match="box that is not around its mask"):
        datamodule(root).prepare_data()


@pytest.mark.parametrize(("distance", "lens"), [(1000, 48_700), (1.2, 8.6)])
def test_the_extremes_of_pix3ds_cameras_pass(tmp_path, box_mesh, distance, lens):
    """A slab that is 0.4 wide covers 0.4 x lens x 640 / 32 / distance pixels."""
    write_mesh(tmp_path / "slab.obj", box_mesh((-0.2, 0.2), (-0.1, 0.1), (0, 0.12)))
    half = round(0.2 * lens * 20 / distance)
    box = [320 - half, 240 - half // 2, 320 + half, 240 + half // 2]
    Image.new("RGB", (640, 480)).save(tmp_path / "a.jpg")
    (mask := Image.new("L", (640, 480))).paste(255, box)
    mask.save(tmp_path / "a.png")
    entry = {"img": "a.jpg", "mask": "a.png", "model": "slab.obj", "category": "bed", "img_size": [640, 480]}
    entry |= {"bbox": box, "focal_length": lens, "rot_mat": np.eye(3).tolist(), "trans_mat": [0, 0, distance]}
    (tmp_path / "pix3d.json").write_text(json.dumps([entry]))
    data = datamodule(tmp_path)
    assert len(data.parts["train"]) == 1 and data.mask_iou["train"] > 0.9
