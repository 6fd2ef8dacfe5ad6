import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from typer.testing import CliRunner

from oneview.cli import app
from oneview.datamodules.download import Source, download, extract
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d import download as pix3d
from oneview.datamodules.pix3d.datamodule import Pix3DDataModule
from oneview.errors import InputError

PAYLOAD = np.random.default_rng(0).bytes(300_000)
QUOTA_PAGE = b"\n<!DOCTYPE html><html>Too many downloads</html>"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, start = self.server, int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        server.starts.append(start)
        content = server.files.get(self.path[1:])
        if content is None or (server.ranges and start >= len(content)):
            return self.send_error(404 if content is None else 416)
        body = content[start:] if server.ranges else content
        self.send_response(206 if server.ranges else 200)
        self.send_header("Content-Type", server.content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.cut_after])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.starts, server.ranges, server.cut_after = {"data.bin": PAYLOAD}, [], True, None
        server.content_type, server.url = "application/octet-stream", f"http://127.0.0.1:{server.server_port}"
        server.source = Source(f"{server.url}/data.bin", hashlib.sha256(PAYLOAD).hexdigest())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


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
