"""The DataModule of the synthetic shapes."""

from functools import cached_property

from oneview.datamodules.base import Provenance
from oneview.datamodules.generated import check_holds_no_data
from oneview.datamodules.motion.datamodule import MotionConfig, MotionDataModule
from oneview.datamodules.splits import SPLITS
from oneview.datamodules.synthetic_shapes.dataset import ShapePairs, ShapesConfig
from oneview.terminal import Table


class SyntheticShapesDataModule(MotionDataModule):
    def __init__(self, config: MotionConfig, seed: int = 0) -> None:
        super().__init__(config, seed)
        # The shapes need no folder, so whoever names one means the videos in it.
        default = MotionConfig.root
        is_default = config.root == default.resolve() or config.root.match(str(default))
        if not is_default and config.split_version > 1:
            check_holds_no_data(config.root, instead="data.generate=null")

    @cached_property
    def parts(self) -> dict[str, ShapePairs]:
        settings = self.config.generate or ShapesConfig()
        return {split: ShapePairs(settings, split, self.config.size) for split in SPLITS}

    def summary(self) -> Table:
        return Table(["part", "generated pairs"], [[split, str(len(pairs))] for split, pairs in self.parts.items()])

    def provenance(self, scores: dict[str, float]) -> Provenance:
        return Provenance(f"{scores['images']:.0f} generated frames of shapes, {scores['samples']:.0f} futures of each")
