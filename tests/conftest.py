import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import import_module

import pytest
import torch

# Triton reads this when a kernel is defined, so it must be set before the kernels are imported.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

KERNELS = [
    ("neighbors.cpu", "search"),
    ("neighbors.cpu_k", "search"),
    ("neighbors.cpu_faces", "search"),
    ("raster.cpu", "draw"),
    ("raster.cpu", "differentiate"),
    ("raster.cpu_edges", "find_boundaries"),
]
TINY_MODEL = [
    "preset=cpu",
    "data.batch_size=2",
    "data.short_side=64",
    "data.long_side=96",
    "model.detector.weights=random",
    "model.detector.channels=16",
    "model.detector.hidden=32",
    "model.detector.smallest_anchor=24",
    "model.voxel.size=8",
    "model.voxel.channels=16",
    "model.mesh.channels=8",
    "model.mesh.points=200",
    "trainer.devices=1",
]


@pytest.fixture(scope="session", autouse=True)
def sandbox(tmp_path_factory):
    """Keeps the tests out of the user's cache and W&B account."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        for name in ("ONEVIEW_CACHE", "NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(home / name.lower()))
        yield


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def two_threads():
    """`make test` gives each process one thread, which would leave parallel code untested."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture(params=["numba", "triton"])
def device(request, monkeypatch):
    """Where to put tensors so that the public ops run this backend. Without a GPU, Triton is interpreted."""
    if request.param == "numba":
        return "cpu"
    pytest.importorskip("triton")
    monkeypatch.setattr(
        "oneview.kernels.neighbors.gpu_pairs.MOST_PAIRS", 0
    )  # or no test would be large enough for trees
    if torch.cuda.is_available():
        return "cuda"
    for module, function in KERNELS:
        in_triton = getattr(import_module(f"oneview.kernels.{module.replace('cpu', 'gpu')}"), function)
        monkeypatch.setattr(f"oneview.kernels.{module}.{function}", in_triton)
    return "cpu"


@pytest.fixture(scope="session")
def furniture(tmp_path_factory):
    """A small generated dataset. Tests that change it work on a copy."""
    from oneview.datamodules.furniture.generate import FurnitureConfig, generate_furniture

    root = tmp_path_factory.mktemp("furniture")
    generate_furniture(root, FurnitureConfig(train_shapes=7, val_shapes=3, test_shapes=7, views=1, side=96))
    return root


@pytest.fixture(scope="session")
def renderings(tmp_path_factory):
    from oneview.datamodules.furniture.generate import FurnitureConfig
    from oneview.datamodules.shapenet.generate import generate_renderings

    root = tmp_path_factory.mktemp("renderings")
    generate_renderings(root, FurnitureConfig(train_shapes=7, val_shapes=3, test_shapes=7, views=2, side=137))
    return root


@pytest.fixture(scope="session")
def own_meshes(tmp_path_factory):
    """A folder of meshes as users have them: any format, scale and place."""
    import trimesh

    root = tmp_path_factory.mktemp("own meshes")
    for number, name in enumerate(["box/a.obj", "box/deeper/b.STL", "box/c.glb", "d é.ply", "e.off"]):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        trimesh.creation.box([100, 50 + 20 * number, 30]).apply_translation([500, 0, 0]).export(root / name)
    return root


@pytest.fixture(scope="session")
def masks(tmp_path_factory):
    from oneview.datamodules.symmetric.generate import SubjectsConfig, generate_subjects

    root = tmp_path_factory.mktemp("masks")
    generate_subjects(root, SubjectsConfig(train=4, held_out=3))
    return root


@pytest.fixture(scope="session")
def tiny(furniture):
    """Overrides that make `meshrcnn_pix3d` take a fraction of a second a step."""
    return [*TINY_MODEL, f"data.root={furniture}", "data.split=generated"]


@pytest.fixture
def box_mesh():
    from oneview.datamodules.furniture.parts import Assembly

    def make(x, y, z):
        piece = Assembly()
        piece.box(x, y, z)
        return piece.parts[0]

    return make


@pytest.fixture(scope="session")
def write_video():
    import av

    def write(path, frames):
        with av.open(path, "w", "mp4") as container:
            stream = container.add_stream("mpeg4", rate=5, width=frames[0].width, height=frames[0].height)
            for frame in [*map(av.VideoFrame.from_image, frames), None]:
                container.mux(stream.encode(frame))

    return write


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
    """A web server on this machine, for whatever is put into its `files`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.starts, server.ranges, server.cut_after = {}, [], True, None
        server.content_type, server.url = "application/octet-stream", f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
