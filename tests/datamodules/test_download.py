import hashlib
import io
import random
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import oneview
from oneview import published
from oneview.cli import app
from oneview.config import load_config
from oneview.datamodules.download import Source, download, download_folder, extract
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d import download as pix3d
from oneview.datamodules.pix3d.datamodule import Pix3DDataModule
from oneview.errors import InputError
from oneview.runs import train

PAYLOAD = np.random.default_rng(0).bytes(300_000)
QUOTA_PAGE = b"\n<!DOCTYPE html><html>Too many downloads</html>"


@pytest.fixture
def server(server):
    server.files["data.bin"] = PAYLOAD
    server.source = Source(f"{server.url}/data.bin", hashlib.sha256(PAYLOAD).hexdigest())
    return server


def test_dropped_connections_are_resumed(server, tmp_path):
    server.cut_after = 1 << 17
    assert download(server.source, tmp_path).read_bytes() == PAYLOAD
    assert server.starts == [0, 1 << 17, 2 << 17]


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("have", [1000, len(PAYLOAD)])
def test_an_earlier_attempt_is_carried_on(server, tmp_path, ranges, have):
    server.ranges = ranges
    (tmp_path / "data.bin.part").write_bytes(PAYLOAD[:have])
    assert download(server.source, tmp_path).read_bytes() == PAYLOAD and server.starts == [have]


@pytest.mark.parametrize(
    ("content", "message"), [(PAYLOAD[::-1], "SHA-256"), (QUOTA_PAGE, "web page"), (None, "404")], ids=range(3)
)
def test_a_wrong_download_is_not_kept(server, tmp_path, content, message):
    server.files["data.bin"] = content
    with pytest.raises(InputError, match=f"{message}.*save .* yourself"):
        download(server.source, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_quota_page_does_not_cost_the_progress_made(server, tmp_path):
    server.files["data.bin"], server.content_type, server.ranges = QUOTA_PAGE, "text/html", False
    (tmp_path / "data.bin.part").write_bytes(PAYLOAD[:1000])
    with pytest.raises(InputError, match="quota"):
        download(server.source, tmp_path)
    assert (tmp_path / "data.bin.part").read_bytes() == PAYLOAD[:1000]


def test_a_file_saved_by_hand_is_verified(server, tmp_path):
    (tmp_path / "data.bin").write_bytes(QUOTA_PAGE)
    with pytest.raises(InputError, match=r"is a web page.*Delete it"):
        download(server.source, tmp_path)


def test_archives_stay_in_their_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../escaped", "x")
    with pytest.raises(InputError, match="outside its folder"):
        extract(tmp_path / "a.zip", tmp_path / "out", last=())
    assert not (tmp_path / "escaped").exists()


def test_the_command_gives_a_dataset_that_loads(server, tmp_path, furniture, monkeypatch):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for path in furniture.rglob("*"):
            archive.write(path, path.relative_to(furniture))
    splits = {f"pix3d_s1_{part}.json": furniture / f"pix3d_generated_{part}.json" for part in ("train", "test")}
    server.files = {"pix3d.zip": buffer.getvalue()} | {name: path.read_bytes() for name, path in splits.items()}
    checksum = hashlib.sha256(buffer.getvalue()).hexdigest()
    monkeypatch.setattr(pix3d, "ARCHIVE", Source(f"{server.url}/pix3d.zip", checksum))
    monkeypatch.setattr(pix3d, "SPLIT_FILES", [Source(f"{server.url}/{name}") for name in splits])
    for _ in range(2):
        assert CliRunner().invoke(app, ["data", "download", "pix3d", "--out", str(tmp_path)]).exit_code == 0
    assert len(server.starts) == 3
    assert len(Pix3DDataModule(MeshDataConfig(root=tmp_path)).parts["test"]) == 7


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def run_download(*arguments):
    return CliRunner().invoke(app, ["data", "download", *arguments], catch_exceptions=False).output


@pytest.mark.parametrize("top", ["synface/", "another name/", ""])
def test_an_archive_becomes_the_folder_that_its_experiment_reads(server, tmp_path, monkeypatch, top):
    monkeypatch.chdir(tmp_path)
    files = {f"{top}train/a.png": "a", f"{top}test/b.png": "b", "__MACOSX/._a.png": ""}
    server.files["synface.zip"] = zipped(files)
    monkeypatch.setitem(published.ARCHIVES, "synface", f"{server.url}/synface.zip")

    (tmp_path / "data/synface/lost+found").mkdir(parents=True)
    run_download("synface")
    (tmp_path / "data/synface.zip").unlink()

    assert (load_config("unsup3d_synface").data.root / "test/b.png").read_text() == "b"
    assert "left as it is" in run_download("synface")
    assert len(server.starts) == 1


def test_a_damaged_archive_leaves_no_part_of_a_dataset(server, tmp_path, monkeypatch):
    server.files["syncar.zip"] = zipped({"train/a.png": "good", "train/b.png": "flawed"}).replace(b"flawed", b"broken")
    monkeypatch.setitem(published.ARCHIVES, "syncar", f"{server.url}/syncar.zip")
    with pytest.raises(InputError, match=r"syncar.zip cannot be unpacked.*Delete it"):
        run_download("syncar", "--out", str(tmp_path / "cars"))
    assert [path.name for path in tmp_path.iterdir()] == ["syncar.zip"]


def test_a_tgz_with_a_flipped_bit_is_refused(server, tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/noise").write_bytes(random.Random(0).randbytes(50_000))
    content = bytearray(Path(shutil.make_archive(str(tmp_path / "packed"), "gztar", tmp_path / "files")).read_bytes())
    content[len(content) // 2] ^= 1
    server.files["damaged.tgz"] = bytes(content)
    with pytest.raises(InputError, match="cannot be unpacked"):
        download_folder(Source(f"{server.url}/damaged.tgz"), tmp_path / "out")


def test_shapenet_loads_once_the_user_adds_its_meshes(server, renderings, tmp_path, monkeypatch):
    packed = Path(shutil.make_archive(str(tmp_path / "packed"), "gztar", renderings, "ShapeNetRendering"))
    split = "pix2mesh_splits_val05.json"
    server.files = {"ShapeNetRendering.tgz": packed.read_bytes(), split: (renderings / split).read_bytes()}
    monkeypatch.setattr(published, "SHAPENET_SPLIT", f"{server.url}/{split}")
    monkeypatch.setattr(published, "SHAPENET_RENDERINGS", f"{server.url}/ShapeNetRendering.tgz")
    root = tmp_path / "shapenet"

    assert "shapenet.org" in run_download("shapenet", "--out", str(root))
    shutil.copytree(renderings / "ShapeNetCore.v1", root / "ShapeNetCore.v1")

    _, data = oneview.build("meshrcnn_shapenet", "preset=cpu", f"data.root={root}")
    assert len(data.dataset("test")) == len(list(renderings.glob("ShapeNetRendering/*/test_*")))


@pytest.mark.parametrize(
    ("experiment", "dataset"),
    [
        ("meshrcnn_pix3d", "pix3d"),
        ("meshrcnn_shapenet", "shapenet"),
        ("unsup3d_synface", "synface"),
        ("unsup3d_cat", "cat_combined"),
        ("unsup3d_syncar", "syncar"),
        ("dynamics_video", "exercise"),
    ],
)
def test_missing_data_names_the_command(experiment, dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=f"oneview data download {dataset}"):
        train(load_config(experiment, ["preset=cpu"]))
