"""The calls that docs/python.md gives."""

from copy import deepcopy
from pathlib import Path

import pytest
import torch
from lightning import Callback, Trainer
from lightning.pytorch.loggers import CSVLogger
from PIL import ExifTags, Image
from torch.testing import assert_close
from torchvision.transforms.functional import pil_to_tensor

import oneview
from oneview.datamodules.motion.datamodule import MotionConfig
from oneview.datamodules.synthetic_shapes.datamodule import SyntheticShapesDataModule
from oneview.datamodules.synthetic_shapes.dataset import ShapesConfig
from oneview.errors import InputError
from oneview.lightning_modules.visual_dynamics import DynamicsConfig, VisualDynamics
from oneview.lightning_modules.writer import PredictOptions
from oneview.runs import predict
from oneview.runs.checkpoints import save_weights

PLAIN = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}
PLAIN |= {"accelerator": "cpu"}


@pytest.fixture
def saved(papers, tmp_path):
    def save(paper, *overrides):
        module, _ = oneview.build(*papers[paper], *overrides)
        save_weights(module, tmp_path)
        return oneview.load(tmp_path)

    return save


@pytest.mark.parametrize("paper", ["pix3d", "shapenet", "unsup3d", "dynamics"])
def test_a_path_an_image_and_a_tensor_give_one_result(saved, paper, furniture, tmp_path):
    model, photo = saved(paper), Image.open(next(furniture.rglob("*.jpg"))).crop((0, 0, 96, 80))
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    photo.rotate(90, expand=True).save(path := tmp_path / "turned.png", exif=exif)

    def read(source):
        if paper in ("unsup3d", "dynamics"):
            return model.predict(source)
        found = model.predict(source, min_score=0).objects[0]
        return found.mesh, found.mask

    first, *others = map(read, [pil_to_tensor(photo), pil_to_tensor(photo) / 255, str(path), Image.open(path)])
    assert_close(others, [first] * 3, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (torch.rand(8, 8, 3), r"must be \(3, H, W\)"),
        (-torch.ones(3, 8, 8), "from 0 to 1"),
        ([], "a list"),
        ("a.png", "missing"),
    ],
)
def test_bad_images(saved, image, message):
    with pytest.raises(InputError, match=message):
        saved("dynamics").predict(image)


@pytest.mark.parametrize("paper", ["pix3d", "shapenet", "unsup3d", "dynamics"])
def test_lightnings_standard_calls(papers, paper, furniture, tmp_path):
    module, data = oneview.build(*papers[paper], "data.batch_size=7" if paper != "pix3d" else "data.batch_size=2")
    before = deepcopy(module.state_dict())
    options = PLAIN | {"enable_checkpointing": True, "logger": CSVLogger(tmp_path)}
    trainer = Trainer(max_epochs=2, limit_val_batches=1, log_every_n_steps=1, **options)
    trainer.fit(module, data)
    assert trainer.current_epoch == 2 and trainer.test(module, data, verbose=False)[0]["test/images"] == 7
    assert not all(map(torch.equal, before.values(), module.state_dict().values(), strict=True))
    assert module.hparams.data["batch_size"] == data.config.batch_size and "lr" in module.hparams.model["optimizer"]

    checkpoint = trainer.checkpoint_callback.best_model_path
    for loaded in (type(module).load_from_checkpoint(checkpoint), oneview.load(checkpoint)):
        assert (
            loaded.config == module.config
            and loaded.data == module.data
            and loaded.hparams.model == module.hparams.model
        )
        assert_close(loaded.state_dict(), module.state_dict(), atol=0, rtol=0)

    predictions = trainer.predict(loaded, data)
    assert sum(len(batch.depth if paper == "unsup3d" else batch) for batch in predictions) == 7
    photo = next(furniture.rglob("*.jpg"))
    predict(Path(checkpoint), [photo], tmp_path / "results", PredictOptions(animations=0))
    assert (tmp_path / "results" / photo.stem / "source.txt").read_text() == f"{photo}\n"


@torch.no_grad()
def test_forward_takes_a_batch_and_agrees_with_predict(saved):
    images = torch.randint(256, (2, 3, 64, 64)) / 255
    unsup3d = saved("unsup3d")
    assert_close(unsup3d(images * 2 - 1).depth[1], unsup3d.predict(images[1]).depth)

    dynamics = saved("dynamics")
    assert_close(dynamics(images[..., :32, :32], 3)[0], dynamics.predict(images[0, :, :32, :32], samples=3).samples)

    for paper, side in (("pix3d", 64), ("shapenet", 48)):
        meshrcnn = saved(paper)
        batched = meshrcnn(images[..., :side, :side], min_score=0)[1][0]
        alone = meshrcnn.predict(images[1, :, :side, :side], min_score=0).objects[0]
        assert_close(batched.voxels, alone.voxels, atol=1e-4, rtol=0)


def test_a_module_that_was_built_by_hand_saves_a_checkpoint_that_opens(tmp_path):
    config = DynamicsConfig(network="layers")
    data = MotionConfig(size=32, batch_size=2, workers=0, generate=ShapesConfig(train=2, held_out=1))
    trainer = Trainer(max_steps=1, limit_val_batches=0, **PLAIN)
    trainer.fit(VisualDynamics(config, data), SyntheticShapesDataModule(data))
    trainer.save_checkpoint(tmp_path / "mine.ckpt")
    assert oneview.load(tmp_path / "mine.ckpt").config == config

    class Unannotated(VisualDynamics):
        def __init__(self, config, data):
            super().__init__(config, data)

    assert Unannotated.load_from_checkpoint(tmp_path / "mine.ckpt").data == data

    checkpoint = torch.load(tmp_path / "mine.ckpt")
    del checkpoint["oneview"], checkpoint["hyper_parameters"]  # as format 1 left them with the user's own Trainer
    torch.save(checkpoint, tmp_path / "old.ckpt")
    trainer = Trainer(max_steps=2, limit_val_batches=0, **PLAIN)
    trainer.fit(VisualDynamics(config, data), SyntheticShapesDataModule(data), ckpt_path=tmp_path / "old.ckpt")
    assert trainer.global_step == 2


@pytest.mark.parametrize("length", [{"max_epochs": 2}, {"max_steps": 4}])
def test_its_epochs_are_whole_passes_in_new_orders(papers, length):
    class Record(Callback):
        def on_train_batch_start(self, trainer, module, batch, index):
            seen[trainer.current_epoch] += batch.numbers.tolist()

    seen = [[], []]
    trainer = Trainer(**length, limit_val_batches=0, callbacks=Record(), **PLAIN)
    trainer.fit(*oneview.build(*papers["dynamics"], "data.batch_size=3"))
    assert seen[0] != seen[1] and sorted(seen[0]) == sorted(seen[1]) == list(range(5))


def test_an_epoch_never_ends_with_a_batch_of_one(papers):
    _, data = oneview.build(*papers["unsup3d"])
    assert [len(batch.image) for batch in data.train_dataloader()] == [4, 2]


def test_it_fetches_pretrained_weights_but_keeps_loaded_ones(papers, saved, monkeypatch):
    fetched = []
    monkeypatch.setattr(
        "oneview.lightning_modules.meshrcnn.objects.model.ObjectModel.load_pretrained", lambda _: fetched.append(1)
    )
    module, data = oneview.build(*papers["shapenet"])
    for model in (module, module, saved("shapenet")):
        Trainer(max_steps=1, limit_val_batches=0, **PLAIN).fit(model, data)
        assert fetched == [1]
