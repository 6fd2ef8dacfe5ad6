"""The DataModule for a manifest. It gives the same scenes as Pix3D's."""

from oneview.datamodules.base import Provenance
from oneview.datamodules.generated import is_generated
from oneview.datamodules.manifest.records import MANIFEST, measure, read_manifest
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d.datamodule import Pix3DDataModule
from oneview.datamodules.pix3d.records import Record
from oneview.datamodules.pix3d.selection import check_spellings
from oneview.datamodules.splits import POOL, apply_rule, format_1_splits, needed_sources
from oneview.errors import InputError


class ManifestDataModule(Pix3DDataModule):
    def __init__(self, config: MeshDataConfig, seed: int = 0) -> None:
        if config.generate:
            raise InputError("data.generate does not write a manifest. Use `oneview data generate meshes`.")
        if config.split not in ("auto", "drawn", "all", MeshDataConfig.split) and config.split_version > 1:
            raise InputError(f"For a manifest, data.split is auto, drawn or all. Got {config.split}.")
        super().__init__(config, seed)
        self.listed = read_manifest(self.root)
        if not config.classes:
            records = [record for source in self.listed.values() for record in source]
            config.classes = sorted({annotation.category for record in records for annotation in record.objects})
            if config.split_version > 1:
                check_spellings(config.classes, str(self.root / MANIFEST))

    @property
    def is_published(self) -> bool:
        return False

    def read_sources(self) -> dict[str, list[Record]]:
        sources = self.listed
        if self.config.split in ("all", "drawn"):
            sources = apply_rule(sources, "all" if self.config.split == "all" else "drawn")
        elif POOL in sources and self.config.split_version == 1:
            by_image = {record.image: record for record in sources[POOL]}
            splits = format_1_splits(self.root, by_image, by_folder=False)
            sources = {split: [by_image[image] for image in images] for split, images in splits.items()}
        return {source: measure(records) for source, records in needed_sources(sources, self.scoring_only).items()}

    def explain_missing(self, split: str) -> str:
        path = self.root / MANIFEST
        if POOL in self.listed or self.config.split == "drawn":
            return (
                f"The photos in {path} all share shapes, so none can be held out. Add photos of other meshes, give "
                "each entry a part, or set data.split=all to train and score on the same ones."
            )
        if split == "train":
            return f"{path} has no train photos that are not held out too. Add some."
        return f"{path} has no test photos. Add some, or set data.split=all to train and score on the same ones."

    def provenance(self, scores: dict[str, float]) -> Provenance:
        kind = "generated" if is_generated(self.root) else "test"
        return Provenance(f"{scores['images']:.0f} {kind} images of {self.root}", super().provenance(scores).facts)
