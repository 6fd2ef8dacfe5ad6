"""The Pix3D DataModule."""

from functools import cached_property

from PIL import Image
from torch.utils.data import DataLoader
from torchvision.transforms.functional import to_pil_image

from oneview.datamodules.base import DataModule, Provenance, listing, taking_turns
from oneview.datamodules.furniture.generate import SPLIT as GENERATED_SPLIT
from oneview.datamodules.furniture.generate import generate_furniture
from oneview.datamodules.generated import settings_folder
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d.dataset import Scene, SceneDataset
from oneview.datamodules.pix3d.records import INDEX, Record, read_index, read_split_file, split_file
from oneview.datamodules.pix3d.screening import Problem, Severity, screen
from oneview.datamodules.solids import solid_surface
from oneview.errors import InputError
from oneview.media.drawing import BLUE, ORANGE, contact_sheet, draw_mesh, draw_region, photo_panel
from oneview.terminal import Table, say

# The paper's counts of test objects. They may or may not include stock Pix3D's two records with wrong masks.
PAPER_TEST_SIZES = {"s1": 2530, "s2": 2356}
_WRONG_MASKS = 2


class Pix3DDataModule(DataModule):
    config: MeshDataConfig

    def __init__(self, config: MeshDataConfig, seed: int = 0) -> None:
        super().__init__(config, seed)
        self.root = settings_folder(config.root, config.generate)
        self.skipped: dict[str, int] = {}  # records left out of each part

    @cached_property
    def parts(self) -> dict[str, SceneDataset]:
        if self.config.generate:
            generate_furniture(self.root, self.config.generate)
        listed = self._read_records()
        records = list(dict.fromkeys(record for part in listed.values() for record in part))
        if unknown := {found.category for record in records for found in record.objects} - set(self.config.classes):
            raise InputError(f"{self.root} has the classes {sorted(unknown)}. Add them to data.classes.")
        problems = dict(zip(records, screen(records), strict=True))
        broken = [
            problem.message for own in problems.values() for problem in own if problem.severity == Severity.BROKEN
        ]
        if broken:
            raise InputError(f"Replace these files, or remove the records that name them:{listing(broken)}")
        return {name: self._usable_part(name, own, problems) for name, own in listed.items()}

    def _read_records(self) -> dict[str, list[Record]]:
        root, split = self.root, self.config.split
        files = {part: split_file(root, split, part) for part in ("train", "val", "test")}
        if split == "all" and (root / INDEX).is_file():
            return dict.fromkeys(("train", "test"), read_index(root / INDEX))
        if files["train"].is_file() and files["test"].is_file():
            return {part: read_split_file(path) for part, path in files.items() if path.is_file()}
        download = f"`oneview data download pix3d --out {root}`"
        present = sorted(path.name[len("pix3d_") : -len("_test.json")] for path in root.glob("pix3d_*_test.json"))
        if choices := [name for name in present + ["all"] * (root / INDEX).is_file() if name != split]:
            missing = INDEX if split == "all" else files["test" if files["train"].is_file() else "train"].name
            raise InputError(
                f"data.split={split} needs {root / missing}. {download} fetches the paper's s1 and s2; "
                f"what is there now allows data.split={' or '.join(choices)}."
            )
        raise InputError(
            f"Pix3D is not in {root}. Fetch it (3.8 GB) with {download}, set data.root to your copy, "
            "or try the experiment meshrcnn_demo, which needs no dataset."
        )

    def _usable_part(self, name: str, records: list[Record], problems: dict[Record, list[Problem]]) -> SceneDataset:
        kept, skipped = [], []
        for record in records:
            reasons = [text for severity, text in problems[record] if name == "train" or severity == Severity.UNUSABLE]
            if reasons:
                skipped.append(reasons[0])
            else:
                kept.append(record)
        if not any(record.objects for record in kept):
            raise InputError(f"The {name} part of {self.root} has no usable object. Add some.{listing(skipped)}")
        if skipped:
            say(f"Leaving out {len(skipped)} of {len(records)} {name} records:{listing(skipped)}")
        config, self.skipped[name] = self.config, len(skipped)
        return SceneDataset(kept, config.classes, config.short_side, config.long_side, config.flip)

    def loader(self, part: str) -> DataLoader:
        if part == "train":
            return self.training_loader(self.parts[part], list)
        # Padding to a batch's size changes the features, and scores must not depend on a photo's neighbours.
        return self.scoring_loader(self.parts[part], 1, list)

    def sample_name(self, number: int) -> str:
        return str(self.parts["train"].records[number].image)

    def preview_batch(self) -> list[Scene]:
        dataset = self.parts["val" if self.has_validation else "test"]
        labelled = {
            number: record.objects[0].category for number, record in enumerate(dataset.records) if record.objects
        }
        return [dataset[number] for number in taking_turns(labelled, labelled.values())]

    def preview(self) -> Image.Image:
        rows = []
        for scene in self.preview_batch():
            photo, intrinsics = photo_panel(scene.image, scene.intrinsics)
            labelled = meshes = solids = photo
            for box, label, mask, body in zip(scene.boxes, scene.labels, scene.masks, scene.bodies, strict=True):
                box, name = box * photo.width / scene.image.shape[2], self.config.classes[int(label) - 1]
                labelled = draw_region(labelled, box, mask > 0, name, BLUE)
                meshes = draw_mesh(meshes, body.mesh, intrinsics, BLUE, 0.7)
                solids = draw_mesh(solids, solid_surface(body.solid, body.camera_to_solid), intrinsics, ORANGE, 0.7)
            rows.append([photo, labelled, meshes, solids])
        return contact_sheet(["photo", "box and mask", "mesh", "solid voxels"], rows)

    def examples(self) -> list[Image.Image]:
        return [to_pil_image(scene.image) for scene in self.preview_batch()]

    def summary(self) -> Table:
        rows = []
        for name, dataset in self.parts.items():
            objects = [found for record in dataset.records for found in record.objects]
            counts = len(dataset), len(objects), len({found.mesh for found in objects}), self.skipped[name]
            rows.append([name, *map(str, counts)])
        return Table(["part", "images", "objects", "meshes", "left out"], rows)

    def provenance(self, scores: dict[str, float]) -> Provenance:
        split, size = self.config.split, len(self.parts["test"])
        whole = scores["images"] == size
        is_papers = whole and abs(size - PAPER_TEST_SIZES.get(split, -_WRONG_MASKS)) <= _WRONG_MASKS
        if is_papers:
            description = f"Pix3D {split.upper()}, the paper's split"
        else:
            known = {"all": "the training records themselves", GENERATED_SPLIT: "generated scenes of unseen shapes"}
            subject = known.get(split, f"the split {split!r}")
            description = f"{'' if whole else 'part of '}{subject}: not the paper's split, so not comparable with it"
        skipped = {f"skipped_{part}": self.skipped[part] for part in ("train", "test")}
        return Provenance(description, {"paper_split": int(is_papers), **skipped})
