"""The DataModule for a manifest. It gives the same scenes as Pix3D's."""

from oneview.datamodules.base import Provenance
from oneview.datamodules.generated import is_generated
from oneview.datamodules.manifest.records import measure, read_manifest
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d.datamodule import Pix3DDataModule
from oneview.datamodules.pix3d.records import Record
from oneview.errors import InputError


class ManifestDataModule(Pix3DDataModule):
    def __init__(self, config: MeshDataConfig, seed: int = 0) -> None:
        super().__init__(config, seed)
        if config.generate:
            raise InputError("data.generate does not write a manifest. Use `oneview data generate meshes`.")
        self.listed = read_manifest(self.root)
        found = {found.category for part in self.listed.values() for record in part for found in record.objects}
        config.classes = config.classes or sorted(found)

    def _read_records(self) -> dict[str, list[Record]]:
        return {part: measure(records) for part, records in self.listed.items()}

    def provenance(self, scores: dict[str, float]) -> Provenance:
        kind = "generated" if is_generated(self.root) else "test"
        return Provenance(f"{scores['images']:.0f} {kind} images of {self.root}", super().provenance(scores).facts)
