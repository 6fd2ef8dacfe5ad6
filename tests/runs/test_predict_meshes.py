import json

import numpy as np
import pytest
import torch
import trimesh
from PIL import ExifTags, Image

from oneview import load
from oneview.config import load_config
from oneview.errors import InputError
from oneview.lightning_modules.writer import PredictOptions
from oneview.media.video import read_frames
from oneview.runs import check_data, predict
from oneview.runs.checkpoints import build_module, save_weights


def untrained(folder, experiment, overrides):
    torch.manual_seed(0)
    config = load_config(experiment, overrides)
    save_weights(build_module(config), folder)
    return folder


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    return untrained(tmp_path_factory.mktemp("run"), "meshrcnn_pix3d", [*tiny, "model.detector.detections=2"])


@pytest.fixture
def photos(furniture, tmp_path):
    """One grey picture, as people save it."""
    (folder := tmp_path / "photos").mkdir()
    grey = Image.open(next(furniture.rglob("*.jpg"))).convert("L").resize((120, 90))
    grey.save(folder / "grey.png")
    grey.convert("RGBA").save(folder / "clear.PNG")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(folder / "deep.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 70
    grey.rotate(90, expand=True).save(folder / "turned.png", exif=exif.tobytes())
    return folder


def result(folder):
    return json.loads((folder / "result.json").read_text())


def test_results_are_in_the_frame_that_a_viewer_shows(run, photos, tmp_path):
    predict(run, [photos], out := tmp_path / "out", PredictOptions(min_score=0, stages=True))
    plain, turned = result(out / "grey"), result(out / "turned")
    assert len(plain["objects"]) == 2 and result(out / "clear") == result(out / "deep") == plain
    assert turned["objects"] == plain["objects"] and Image.open(out / "turned/object_1_mask.png").size == (120, 90)
    assert plain["camera"]["focal_length_from"].startswith("assumed: 35 mm")
    assert turned["camera"]["intrinsics"][0] == pytest.approx([70 * 150 / 43.267, 0, 59.5], rel=1e-4)
    for name, found in (("grey", plain), ("turned", turned)):
        # An untrained model fills its frustum, so the mesh must project onto the box.
        vertices = trimesh.load_mesh(out / name / "object_1.obj").vertices * [1, -1, -1]
        pixels = (vertices / vertices[:, 2:] @ np.array(found["camera"]["intrinsics"]).T)[:, :2] + 0.5
        assert [*pixels.min(0), *pixels.max(0)] == pytest.approx(found["objects"][0]["box"], abs=0.01)
    written = {path.name for path in (out / "grey").iterdir()}
    assert {"scene.glb", "scene.obj", "object_2_stage_3.glb", "object_2_voxels.npy", "turntable.gif"} <= written


def test_a_batch_gives_each_photo_the_objects_that_it_has_alone(run, tmp_path):
    predict(run, [], tmp_path, PredictOptions(min_score=0, animations=0), split="test")
    folders = sorted(path.parent for path in tmp_path.glob("*/result.json"))
    assert len(folders) == 7
    module = load(run)
    for folder in folders[::3]:
        alone = module.predict((folder / "source.txt").read_text().strip(), min_score=0).objects[0]
        assert result(folder)["objects"][0]["box"] == pytest.approx(alone.box.tolist(), abs=0.01)
        vertices = trimesh.load_mesh(folder / "object_1.obj", process=False).vertices * [1, -1, -1]
        assert np.abs(vertices - alone.mesh.vertices.numpy()).max() < 1e-3


def test_a_video_gives_a_video(run, photos, tmp_path, write_video):
    write_video(tmp_path / "clip.mp4", [Image.open(photos / "grey.png").convert("RGB")] * 3)
    predict(run, [tmp_path / "clip.mp4"], tmp_path / "out", PredictOptions(min_score=0))
    assert len(list(read_frames(tmp_path / "out/clip/panels.mp4"))) == 3
    records = json.loads((tmp_path / "out/clip/frames.json").read_text())
    assert [len(record["objects"]) for record in records] == [2, 2, 2]


def test_very_thin_pictures_get_results(run, tmp_path):
    for size in ((1, 3000), (3000, 1)):
        Image.new("RGB", size).save(tmp_path / f"{size[0]}.png")
    predict(run, list(tmp_path.glob("*.png")), tmp_path / "out", PredictOptions(min_score=0))
    assert len(list(tmp_path.glob("out/*/overlay.jpg"))) == 2


def test_no_detections_is_an_ordinary_result(run, photos, tmp_path):
    predict(run, [photos / "turned.png"], tmp_path / "out", PredictOptions(min_score=1, focal_length_px=99))
    found = result(tmp_path / "out/turned")
    assert found["objects"] == [] and found["camera"]["intrinsics"][0][0] == 99
    assert (tmp_path / "out/turned/overlay.jpg").exists() and (tmp_path / "out/summary.png").exists()


def test_the_single_object_model_takes_the_whole_photo(photos, tmp_path):
    run = untrained(tmp_path / "run", "meshrcnn_shapenet", ["preset=cpu", "model.mesh.sphere=1"])
    predict(run, [photos / "grey.png"], tmp_path / "out", PredictOptions())
    found = result(tmp_path / "out/grey")
    assert found["objects"][0]["vertices"] == 42 and found["camera"]["intrinsics"][0][0] == 120 * 35 / 32
    with pytest.raises(InputError, match="fixed camera"):
        predict(run, [photos], tmp_path / "other", PredictOptions(focal_length_px=50))


def test_checking_data_draws_a_preview_for_every_dataset(tiny, renderings, masks, tmp_path):
    cases = {"meshrcnn_pix3d": tiny, "meshrcnn_shapenet": [f"data.root={renderings}"], "dynamics_demo": []}
    for name, settings in (cases | {"unsup3d_synface": [f"data.root={masks}", "data.crop=null"]}).items():
        check_data(load_config(name, [*settings, f"run.dir={tmp_path / name}"]))
        assert len(Image.open(tmp_path / name / "preview.png").getcolors(1 << 24)) > 100
