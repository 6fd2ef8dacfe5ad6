"""The DataModule for videos."""

from functools import cached_property

from oneview.datamodules.base import Provenance
from oneview.datamodules.framing import explain_missing
from oneview.datamodules.generated import is_generated
from oneview.datamodules.motion.datamodule import MotionDataModule
from oneview.datamodules.problems import report_skipped, skipped_by_split
from oneview.datamodules.splits import SPLITS, assign_splits, needed_sources
from oneview.datamodules.video.cache import cache_clips
from oneview.datamodules.video.dataset import VideoPairs
from oneview.datamodules.video.layouts import list_clips
from oneview.errors import InputError
from oneview.terminal import Table, say


class VideoDataModule(MotionDataModule):
    """Whole clips are divided among the splits, so no frame is in two."""

    skipped: dict[str, int]  # clips left out of each split

    @cached_property
    def parts(self) -> dict[str, VideoPairs]:
        config = self.config
        config.check()
        sources, are_pairs = list_clips(config.root, config.split, config.split_version)
        cached = {}
        for source, clips in needed_sources(sources, self.scoring_only).items():
            kind = f"{source} clips" if source in SPLITS else "clips"
            cached[source] = cache_clips(clips, config.crop, config.size, f"Decoding {kind}")
            report_skipped(cached[source].skipped, len(clips), kind)
        records = [record for clips in cached.values() for record in clips.records]
        config.record_source_sizes({tuple(size) for record in records for size in record.source_sizes})

        inventories = {source: clips.inventory() for source, clips in cached.items()}
        selections = assign_splits(inventories, "clips", as_given=config.split_version == 1)
        self.skipped = skipped_by_split(selections, {source: clips.skipped for source, clips in cached.items()})
        parts = {}
        for split, (source, rows) in selections.items():
            parts[split] = VideoPairs(cached[source], rows, 1 if are_pairs else config.gap, config.flip, config.reverse)
            if len(parts[split]) == 0:
                longest = max(clip.length for clip in parts[split].clips)
                raise InputError(f"The longest {split} clip has {longest} frames. Set data.gap below that.")
        if "train" in parts and config.split != "all" and config.split_version > 1:
            for split in sorted(parts.keys() - {"train"}):
                if shared := parts["train"].leave_out(parts[split]):
                    say(f"Leaving out {shared:,} of the train pairs, as the {split} part has the same frames.")
        return {split: pairs for split, pairs in parts.items() if len(pairs)}

    def sample_name(self, split: str, number: int) -> str:
        return self.parts[split].name(number)

    def explain_missing(self, split: str) -> str:
        return explain_missing(self.config.root, split, "clips", self.parts)

    def summary(self) -> Table:
        rows = []
        for split, pairs in self.parts.items():
            counts = len(pairs.clips), sum(clip.length for clip in pairs.clips), len(pairs), self.skipped[split]
            rows.append([split, *map(str, counts)])
        return Table(["part", "clips", "frames", "pairs", "clips left out"], rows)

    def provenance(self, scores: dict[str, float]) -> Provenance:
        kind = "generated" if is_generated(self.config.root) else "test"
        description = (
            f"{scores['images']:.0f} pairs from {len(self.parts['test'].clips)} {kind} clips of "
            f"{self.config.root}, {scores['samples']:.0f} futures of each"
        )
        return Provenance(description, {f"skipped_{split}": n for split, n in self.skipped.items() if split != "val"})
