import subprocess
import sys
from pathlib import Path

import pytest

from oneview.cli import main


@pytest.fixture
def oneview(monkeypatch, capsys, tmp_path):
    """Runs the command, and gives its exit status or error message, and its output."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["oneview", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return call


def test_list_needs_no_torch():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "oneview", "list"], capture_output=True, text=True)
    assert all(name in done.stdout for name in ("meshrcnn_pix3d", "meshrcnn_demo", "cpu", "Mesh R-CNN on Pix3D"))
    assert "torch" not in done.stderr


def test_doctor(oneview):
    status, printed = oneview("doctor")
    assert status == 0 and "Numba" in printed and "ok" in printed.split()


def test_show(oneview):
    status, printed = oneview("train", "meshrcnn_pix3d", "seed=5", "--show")
    assert status == 0 and "\nseed: 5  " in printed and not Path("runs").exists()


def test_generate_then_check(oneview):
    sizes = ["train_shapes=3", "val_shapes=0", "test_shapes=1", "views=2", "side=48", "style=plain"]
    assert oneview("data", "generate", "furniture", "--out", "mine", *sizes)[0] == 0
    status, printed = oneview("data", "check", "meshrcnn_pix3d", "data.root=mine", "data.split=generated")
    assert status == 0 and ["train", "6", "6", "3", "0", "1.000"] in [line.split() for line in printed.splitlines()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "meshrcnn_pix3d"], "oneview data download pix3d"),
        (["train", "meshrcnn_pix"], "Did you mean meshrcnn_pix3d?"),
        (["train", "unsup3d_celeba"], "CelebA is not in"),
        (["predict", "run", "photo.png", "--out", "a"], "photo.png is not a photo"),
        (["predict", "run", "photo.png", "--out", "a", "--crop", "1,2"], "--crop must be"),
        (["import", "gone.pth", "--out", "a"], "There is no file gone.pth"),
        (["data", "generate", "cars", "--out", "a"], "meshes has no value"),
        (["eval", "nowhere"], "nowhere has no checkpoint"),
        (["data", "generate", "furniture", "--out", "a", "view=1"], "Did you mean views?"),
        (["data", "generate", "furniture", "--out", f"{__file__}/a"], "Not a directory"),
    ],
)
def test_errors_are_one_short_message(oneview, arguments, message):
    status, _ = oneview(*arguments)
    assert status.startswith("Error: ") and message in status and "\n" not in status
