import json
import shutil
import socket
import struct

import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

from oneview.datamodules.symmetric.generate import SubjectsConfig, generate_subjects


@pytest.fixture(scope="session")
def papers(tiny, furniture, renderings, tmp_path_factory):
    """For each model, arguments that train it in moments, with 7 test samples. Only one scene has an object."""
    generate_subjects(masks := tmp_path_factory.mktemp("seven masks"), SubjectsConfig(train=5, held_out=7))
    sparse = shutil.copytree(furniture, tmp_path_factory.mktemp("sparse") / "data")
    split = json.loads((path := sparse / "pix3d_generated_train.json").read_text())
    path.write_text(json.dumps(split | {"images": split["images"][:2], "annotations": split["annotations"][:1]}))
    shapenet = [
        "data.short_side=48",
        "model.voxel={size: 8, threshold: 0.05}",
        "model.mesh={points: 200, start_after: 1}",
    ]
    own = {
        "pix3d": ["meshrcnn_pix3d", *tiny, f"data.root={sparse}", "model.detector.detections=2"],
        "shapenet": ["meshrcnn_shapenet", f"data.root={renderings}", "model.encoder.weights=random", *shapenet],
        "unsup3d": ["unsup3d_synface", f"data.root={masks}", "data.crop=null"],
        "dynamics": ["dynamics_shapes", "data.size=32", "data.generate={train: 5, held_out: 7}"],
    }
    shared = ["preset=cpu", "data.batch_size=4", "trainer.accelerator=cpu", "trainer.devices=1", "wandb.mode=disabled"]
    return {name: [*arguments, *shared, "trainer.enable_progress_bar=false"] for name, arguments in own.items()}


@pytest.fixture
def unreachable_server(monkeypatch):
    """Whatever goes online meets a closed local port."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{unused.getsockname()[1]}")
        wandb.teardown()
        yield
        wandb.teardown()


@pytest.fixture
def read_records(unreachable_server):
    def read(path):
        """W&B's record file is a LevelDB log: 32 KiB blocks of fragments with 7-byte headers, after a 7-byte header."""
        content, position, pending = path.read_bytes(), 7, b""
        while position + 7 <= len(content):
            if (left := -position % 32768) and left < 7:
                position += left
                continue
            _, length, kind = struct.unpack_from("<IHB", content, position)
            pending += content[position + 7 : position + 7 + length]
            position += 7 + length
            if kind in (1, 4):  # whole, or the last fragment
                yield Record.FromString(pending)
                pending = b""

    return lambda path: list(read(path))
