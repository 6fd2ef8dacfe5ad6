"""The calls that docs/python.md gives."""

import pytest
import torch
from lightning import Callback, Trainer
from PIL import ExifTags, Image
from torch.testing import assert_close
from torchvision.transforms.functional import pil_to_tensor

import oneview
from oneview.config import load_config
from oneview.errors import InputError
from oneview.runs.checkpoints import save_weights

PLAIN = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}
PLAIN |= {"accelerator": "cpu"}


@pytest.fixture
def saved(papers, tmp_path):
    def save(paper, *overrides):
        name, *settings = [*papers[paper], *overrides]
        module, data = oneview.build(name, *settings)
        config = load_config(name, settings)
        config.data = data.config
        save_weights(module, config, tmp_path)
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
def test_a_trainer_of_your_own(papers, paper):
    module, data = oneview.build(*papers[paper], "data.batch_size=7" if paper != "pix3d" else "data.batch_size=2")
    before = torch.nn.utils.parameters_to_vector(weight.contiguous() for weight in module.parameters())
    trainer = Trainer(max_epochs=2, limit_val_batches=1, **PLAIN)
    trainer.fit(module, data)
    assert trainer.current_epoch == 2 and trainer.test(module, data, verbose=False)[0]["test/images"] == 7
    assert not before.equal(torch.nn.utils.parameters_to_vector(weight.contiguous() for weight in module.parameters()))


def test_its_epochs_are_whole_passes_in_new_orders(papers):
    class Record(Callback):
        def on_train_batch_start(self, trainer, module, batch, index):
            seen[trainer.current_epoch] += batch.numbers.tolist()

    seen = [[], []]
    Trainer(max_epochs=2, limit_val_batches=0, callbacks=Record(), **PLAIN).fit(*oneview.build(*papers["dynamics"]))
    assert seen[0] != seen[1] and sorted(seen[0]) == sorted(seen[1]) == list(range(5))


def test_it_fetches_pretrained_weights_but_keeps_loaded_ones(papers, saved, monkeypatch):
    fetched = []
    monkeypatch.setattr(
        "oneview.lightning_modules.meshrcnn.object_model.ObjectModel.load_initial_weights", lambda _: fetched.append(1)
    )
    module, data = oneview.build(*papers["shapenet"])
    for model in (module, module, saved("shapenet")):
        Trainer(max_steps=1, limit_val_batches=0, **PLAIN).fit(model, data)
        assert fetched == [1]
