"""The Pix3D DataModule."""

from functools import cached_property
from pathlib import Path
from statistics import median

from PIL import Image
from torch.utils.data import DataLoader
from torchvision.transforms.functional import to_pil_image

from oneview.datamodules.base import DataModule, Provenance, previews_by_class
from oneview.datamodules.furniture.generate import SPLIT_NAME as GENERATED_SPLIT
from oneview.datamodules.furniture.generate import generate_furniture
from oneview.datamodules.generated import dataset_folder
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d.dataset import Scene, SceneDataset
from oneview.datamodules.pix3d.records import INDEX, Record, read_index, read_split_file, split_file
from oneview.datamodules.pix3d.screening import Findings, Severity, screen
from oneview.datamodules.pix3d.selection import check_agreement, check_classes, grouped_by_shape, inventory_of
from oneview.datamodules.solids import solid_surface
from oneview.datamodules.splits import POOL, SPLITS, WHOLE, assign_splits, needed_sources
from oneview.errors import InputError
from oneview.media.drawing import BLUE, ORANGE, contact_sheet, draw_mesh, draw_region, photo_panel
from oneview.terminal import Table, listing, say

# The paper's counts of test objects. They may or may not include stock Pix3D's two records with wrong masks.
PAPER_TEST_SIZES = {"s1": 2530, "s2": 2356}
_WRONG_MASKS = 2


class Pix3DDataModule(DataModule):
    config: MeshDataConfig

    def __init__(self, config: MeshDataConfig, seed: int = 0) -> None:
        super().__init__(config, seed)
        self.root = dataset_folder(config.root, config.generate, instead="data.generate=null and their data.split")
        self.skipped: dict[str, int] = {}  # records left out of each split
        self.mask_iou: dict[str, float] = {}  # each split's median overlap of posed mesh and mask

    @property
    def is_published(self) -> bool:
        """Whether the splits are the paper's, which keep their repeated photos and any doubtful labels."""
        return self.config.split in PAPER_TEST_SIZES

    @cached_property
    def parts(self) -> dict[str, SceneDataset]:
        sources = self.read_sources()
        classes = {found.category for records in sources.values() for record in records for found in record.objects}
        check_classes(classes, self.config.classes, str(self.root))
        findings = {source: screen(records) for source, records in sources.items()}
        is_format_1 = self.config.split_version == 1
        if not is_format_1:
            check_agreement([found for source in findings.values() for found in source])

        as_given = self.is_published or is_format_1
        inventories = {
            source: grouped_by_shape(found) if source == POOL else inventory_of(found)
            for source, found in findings.items()
        }
        parts = {}
        for split, (source, rows) in assign_splits(inventories, "photos", as_given).items():
            chosen = [(sources[source][row], findings[source][row]) for row in rows]
            parts[split] = self._usable_records(split, chosen, keep_doubtful=as_given)
        return parts

    def read_sources(self) -> dict[str, list[Record]]:
        """Return the records that are needed, in the sources that `splits.py` describes."""
        if self.config.generate:
            generate_furniture(self.root, self.config.generate)
        if self.config.split == "all" and (self.root / INDEX).is_file():
            return {WHOLE: read_index(self.root / INDEX)}
        files = {split: split_file(self.root, self.config.split, split) for split in SPLITS}
        if not files["test"].is_file():
            raise InputError(self.explain_missing("test" if self.scoring_only or files["train"].is_file() else "train"))
        wanted = ["test"] if self.scoring_only else [split for split in SPLITS if files[split].is_file()]
        return needed_sources({split: read_split_file(files[split]) for split in wanted}, self.scoring_only)

    def explain_missing(self, split: str) -> str:
        name = self.config.split
        file = self.root / INDEX if name == "all" else split_file(self.root, name, split)
        if file.is_file():
            return f"{file} has no {split} photos that are not held out too. Add some."
        download = f"`oneview data download pix3d --out {self.root}`"
        present = [
            path.name[len("pix3d_") : -len("_test.json")] for path in sorted(self.root.glob("pix3d_*_test.json"))
        ]
        if (self.root / INDEX).is_file():
            present.append("all")
        if name in present:
            return f"Training on data.split={name} needs {file}. Without it, the split can only be scored."
        if present:
            return (
                f"data.split={name} needs {file}. {download} fetches the paper's s1 and s2; "
                f"what is there now allows data.split={' or '.join(present)}."
            )
        return (
            f"Pix3D is not in {self.root}. Fetch it (3.8 GB) with {download}, set data.root to your copy, "
            "or try the experiment meshrcnn_demo, which needs no dataset."
        )

    def _usable_records(self, split: str, chosen: list[tuple[Record, Findings]], keep_doubtful: bool) -> SceneDataset:
        excluding = [Severity.UNUSABLE]
        if split == "train":
            excluding.append(Severity.UNTRAINABLE)
        if not keep_doubtful:
            excluding.append(Severity.CONTRADICTORY)
        reasons = [found.messages(*excluding)[0] for _, found in chosen if found.messages(*excluding)]
        records = [record for record, found in chosen if not found.messages(*excluding)]
        findings = [found for _, found in chosen if not found.messages(*excluding)]

        if not any(record.objects for record in records):
            raise InputError(f"The {split} part of {self.root} has no usable object. Add some.{listing(reasons)}")
        if reasons:
            say(f"Leaving out {len(reasons):,} of {len(chosen):,} {split} records:{listing(reasons)}")
        if doubts := [message for found in findings for message in found.messages(Severity.CONTRADICTORY)]:
            say(f"Keeping these doubtful {split} records, so that the split stays as it was:{listing(doubts)}")
        self.skipped[split] = len(reasons)
        self.mask_iou[split] = median([iou for found in findings for iou, _ in found.overlaps] or [float("nan")])
        return SceneDataset(records, inventory_of(findings), self.config)

    def loader(self, split: str) -> DataLoader:
        if split == "train":
            return self.training_loader(self.parts[split], list)
        # Padding to a batch's size changes the features, and scores must not depend on a photo's neighbours.
        return self.scoring_loader(self.parts[split], 1, list)

    def sample_name(self, split: str, number: int) -> str:
        return str(self.parts[split].records[number].image)

    def preview_batch(self) -> list[Scene]:
        dataset = self.preview_dataset()
        classes = {n: record.objects[0].category for n, record in enumerate(dataset.records) if record.objects}
        return [dataset[number] for number in previews_by_class(classes, classes.values())]

    def preview(self) -> Image.Image:
        rows = []
        for scene in self.preview_batch():
            photo, intrinsics = photo_panel(scene.image, scene.intrinsics)
            scale = photo.width / scene.image.shape[2]
            labelled = meshes = solids = photo
            for box, label, mask, body in zip(scene.boxes, scene.labels, scene.masks, scene.bodies, strict=True):
                labelled = draw_region(labelled, box * scale, mask > 0, self.config.classes[int(label) - 1], BLUE)
                meshes = draw_mesh(meshes, body.mesh, intrinsics, BLUE, 0.7)
                solids = draw_mesh(solids, solid_surface(body.solid, body.camera_to_solid), intrinsics, ORANGE, 0.7)
            rows.append([photo, labelled, meshes, solids])
        return contact_sheet(["photo", "box and mask", "mesh", "solid voxels"], rows)

    def examples(self) -> list[Image.Image]:
        return [to_pil_image(scene.image) for scene in self.preview_batch()]

    def input_files(self, split: str, folder: Path) -> list[Path]:
        return [record.image for record in self.dataset(split).records]

    def summary(self) -> Table:
        rows = []
        for split, dataset in self.parts.items():
            objects = [annotation for record in dataset.records for annotation in record.objects]
            meshes = {annotation.mesh for annotation in objects}
            counts = len(dataset), len(objects), len(meshes), self.skipped[split]
            rows.append([split, *map(str, counts), f"{self.mask_iou[split]:.3f}"])
        return Table(["part", "images", "objects", "meshes", "left out", "median IoU of mesh and mask"], rows)

    def provenance(self, scores: dict[str, float]) -> Provenance:
        name = self.config.split
        size = len(self.parts["test"])
        is_whole = scores["images"] == size
        is_papers = is_whole and name in PAPER_TEST_SIZES and abs(size - PAPER_TEST_SIZES[name]) <= _WRONG_MASKS
        if is_papers:
            description = f"Pix3D {name.upper()}, the paper's split"
        else:
            known = {
                "all": f"every record of {self.root}",
                GENERATED_SPLIT: "generated scenes, of new draws of the training designs",
            }
            subject = known.get(name, f"the split {name!r}")
            description = f"{'' if is_whole else 'part of '}{subject}: not the paper's split, so not comparable with it"
        skipped = {f"skipped_{split}": count for split, count in self.skipped.items() if split != "val"}
        return Provenance(description, {"paper_split": int(is_papers), **skipped})
