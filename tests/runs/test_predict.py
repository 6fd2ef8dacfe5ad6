import json
import os
import shutil
import sys
import types

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

from oneview.config import load_config
from oneview.errors import InputError
from oneview.lightning_modules.unsup3d import released
from oneview.lightning_modules.unsup3d.module import Unsup3D
from oneview.lightning_modules.writer import PredictOptions
from oneview.media.video import read_frames, read_timed_frames
from oneview.runs import import_checkpoint, load_run, predict, train, workers

MAPS = ["depth", "normals", "albedo", "shading", "confidence", "mirror_confidence", "symmetry_plane", "asymmetry"]


@pytest.fixture(scope="module")
def run(masks, tmp_path_factory):
    settings = ["preset=cpu", f"data.root={masks}", "data.crop=null", "data.batch_size=4", "trainer.max_steps=120"]
    settings += ["trainer.devices=1", "wandb.mode=disabled", f"run.dir={tmp_path_factory.mktemp('run')}"]
    return train(load_config("unsup3d_synface", settings))


@pytest.fixture
def photo(masks):
    return masks / "train/image/000000_image.png"


def test_it_learns_to_reconstruct_its_training_images(run, photo):
    module, _ = load_run(run.folder)
    image = torch.from_numpy(np.array(Image.open(photo))).permute(2, 0, 1)[None] / 127.5 - 1
    rendering = module.model.render(module(image))
    mask = rendering.reprojection.valid[:, None].expand_as(image)
    assert (rendering.image - image)[mask].abs().mean() < 0.7 * (image - image.mean((2, 3), True))[mask].abs().mean()


def test_a_photos_results(run, photo, tmp_path):
    predict(run.folder, [photo], tmp_path, PredictOptions())
    folder = tmp_path / photo.stem
    assert {f"{name}.png" for name in MAPS} <= {path.name for path in folder.iterdir()}
    assert Image.open(folder / "turntable.gif").n_frames > 20 and Image.open(folder / "relighting.gif").n_frames > 20
    assert (tmp_path / "summary.png").exists() and "light_direction" in json.loads((folder / "view.json").read_text())

    depth = 1.1 - 0.2 * np.asarray(Image.open(folder / "depth.png"))[:, 2:-2] / 65535
    albedo = np.asarray(Image.open(folder / "texture.png"))[:, 2:-2]
    for name in ("mesh.glb", "mesh.obj"):
        mesh = trimesh.load_mesh(folder / name, process=False)
        assert np.abs(mesh.vertices[:, 2] - (1 - depth).flatten()).max() < 1e-5
        assert mesh.vertices[0, 0] < 0 < mesh.vertices[0, 1] and mesh.face_normals[:, 2].mean() > 0.3
        assert np.abs(mesh.visual.to_color().vertex_colors[:, :3] - albedo.reshape(-1, 3).astype(int)).mean() < 3


def test_only_so_many_inputs_are_animated(run, photo, tmp_path):
    predict(run.folder, sorted(photo.parent.iterdir())[:2], tmp_path, PredictOptions(animations=1))
    assert [len(list(tmp_path.glob(f"*/{name}"))) for name in ("turntable.gif", "mesh.glb")] == [1, 2]


def test_folders_videos_and_bad_files(run, photo, tmp_path, write_video):
    inputs = tmp_path / "in"
    inputs.mkdir()
    for name in ("a.png", "a.JPG"):
        Image.open(photo).save(inputs / name)
    for name in ("broken.png", "broken.mp4"):
        (inputs / name).write_text("nothing")
    write_video(inputs / "clip.mp4", [Image.open(photo)] * 3)
    with pytest.raises(InputError, match=r"broken.mp4 is not a readable video.*\n.*broken.png is not a readable image"):
        predict(run.folder, [inputs], tmp_path / "out", PredictOptions(crop=[2, 2, 60, 60]))
    written = sorted(path.parent.relative_to(tmp_path / "out").as_posix() for path in tmp_path.rglob("mesh.glb"))
    assert written == ["a_JPG", "a_png", "clip"]
    page = (tmp_path / "out/index.html").read_text("utf-8")
    assert 'src="./clip/panels.mp4"' in page and page.count("data-mesh=") == 3 and "broken" not in page
    with pytest.raises(InputError, match="never overwritten"):
        predict(run.folder, [inputs], tmp_path / "out", PredictOptions())


def test_a_video_gives_a_video_and_only_if_asked_a_folder_for_each_frame(run, photo, tmp_path, write_video):
    photos = [Image.open(path) for path in sorted(photo.parent.iterdir())]
    write_video(tmp_path / "clip.mp4", photos * 5)  # more than a batch
    for frames in (False, True):
        predict(run.folder, [tmp_path / "clip.mp4"], tmp_path / str(frames), PredictOptions(frames=frames))
    assert [len(list((tmp_path / name).glob("clip/*/mesh.glb"))) for name in ("False", "True")] == [0, 20]

    video = tmp_path / "False/clip/panels.mp4"
    sheets = list(read_frames(video))
    assert [seconds for seconds, _ in read_timed_frames(video)] == pytest.approx([number / 5 for number in range(20)])
    for sheet, shown in zip(sheets, read_frames(tmp_path / "clip.mp4"), strict=True):
        first_panel = sheet.crop((2, 20, 130, 148)).resize(shown.size)
        assert np.abs(np.asarray(first_panel, int) - np.asarray(shown, int)).mean() < 6
    last = json.loads((tmp_path / "False/clip/frames.json").read_text())[-1]
    assert last == {"frame": 19, "seconds": 3.8} | json.loads((tmp_path / "True/clip/000019/view.json").read_text())


@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize("can_fork", [True, False], ids=["processes", "threads"])
def test_workers_give_each_photo_the_results_that_it_gets_alone(run, photo, tmp_path, monkeypatch, can_fork):
    photos = sorted(photo.parent.iterdir())
    (inputs := tmp_path / "in").mkdir()
    for number in range(40):
        shutil.copy(photos[number % len(photos)], inputs / f"{number:02}.png")
    (inputs / "02.png").write_text("nothing")
    monkeypatch.setattr(workers, "CAN_FORK", can_fork)
    with pytest.raises(InputError, match=r"02\.png is not a readable image"):
        predict(run.folder, [inputs], out := tmp_path / "out", PredictOptions(animations=0))

    assert Image.open(out / "summary.png").height == 20 + 32 * 132 and len(list(out.glob("*/source.txt"))) == 39
    module, _ = load_run(run.folder)
    for number in (1, 18, 39):
        depth = 1.1 - 0.2 * np.asarray(Image.open(out / f"{number:02}/depth.png")) / 65535
        assert np.abs(depth - module.predict(inputs / f"{number:02}.png").depth.numpy()).max() < 1e-4


def test_a_split_of_the_runs_own_data(run, masks, tmp_path):
    predict(run.folder, [], tmp_path, PredictOptions(animations=0), split="test")
    shown = [Image.open(path).tobytes() for path in sorted(tmp_path.glob("*/input.png"))]
    assert shown == [Image.open(path).tobytes() for path in sorted(masks.glob("test/image/*"))]


def test_import_reads_training_checkpoints_without_running_code(tmp_path, monkeypatch):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    config = load_config("unsup3d_syncar", ["preset=cpu", *released.SETTINGS])
    model = Unsup3D(config.model, config.data).model
    names = {"netD": "depth", "netA": "albedo", "netL": "light", "netV": "view"}
    networks = {theirs: getattr(model, ours).state_dict(prefix="network.") for theirs, ours in names.items()}
    trace = type("MetricsTrace", (), {"__module__": "unsup3d.meters"})
    with monkeypatch.context() as patch:
        for name in ("unsup3d", "unsup3d.meters"):
            patch.setitem(sys.modules, name, types.SimpleNamespace(MetricsTrace=trace))
        extras = {"epoch": 30, "metrics_trace": trace()}
        extras["metrics_trace"].data = {"train": {"loss": [0.5]}}
        torch.save(networks | extras, tmp_path / "cars.pth", _use_new_zipfile_serialization=False)
    torch.save(networks | {"metrics_trace": Trap()}, tmp_path / "trap.pth")

    import_checkpoint(tmp_path / "cars.pth", tmp_path / "run", None, ["preset=cpu"])
    module, config = load_run(tmp_path / "run")
    assert config.name == "unsup3d_syncar" and config.model.render.authors_offset and not config.model.template.enabled
    torch.testing.assert_close(module.model.state_dict(), model.state_dict())
    for name, message in (("trap.pth", "not a checkpoint of the authors'"), ("cars.pth", "netD does not fit")):
        with pytest.raises(InputError, match=message):
            import_checkpoint(tmp_path / name, tmp_path / "other", None)
    assert not (tmp_path / "sprung").exists() and not (tmp_path / "other").exists()
