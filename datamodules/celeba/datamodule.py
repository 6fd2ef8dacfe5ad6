"""The CelebA DataModule."""

from pathlib import Path

from oneview.datamodules.celeba.lists import read_list
from oneview.datamodules.photos.datamodule import PhotosDataModule
from oneview.datamodules.photos.layouts import Photo, Sources, list_folder
from oneview.datamodules.splits import SPLITS, apply_rule
from oneview.errors import InputError

# Where the authors' framing, from brow to chin, falls in CelebA's aligned images. It is an estimate from the
# alignment's eye and mouth positions.
ALIGNED_CROP = [81, 35, 108, 108]
_CROPPED = "celeba_cropped"


class CelebADataModule(PhotosDataModule):
    """Reads the authors' cropped folders, else the originals with their list of crops, else the aligned archive."""

    @property
    def is_published(self) -> bool:
        """Folders of splits count only under the name that the authors give them."""
        return self._cropped_folder() is None or self.root.name == _CROPPED or (self.root / _CROPPED).is_dir()

    def list_photos(self) -> Sources:
        if cropped := self._cropped_folder():
            return list_folder(cropped, self.config.split, self.config.split_version)

        crop_list = self.root / "celeba_crop_bbox.txt"
        if crop_list.is_file() and (originals := self._image_folder("img_celeba")):
            return self._listed(originals, crop_list, with_boxes=True)

        split_lists = [*self.root.glob("list_eval_partition.*"), *self.root.glob("Eval/list_eval_partition.*")]
        if split_lists and (aligned := self._image_folder("img_align_celeba")):
            self.config.crop = self.config.crop or list(ALIGNED_CROP)  # the run's settings, and `predict`, get it too
            return self._listed(aligned, min(split_lists), with_boxes=False)

        raise InputError(
            f"CelebA is not in {self.root}. From mmlab.ie.cuhk.edu.hk/projects/CelebA.html or Kaggle, unpack "
            "img_align_celeba there beside list_eval_partition.txt or .csv; or set data.root to your copy. For other "
            "photos, set data.layout=folder. unsup3d_demo needs no dataset."
        )

    def _cropped_folder(self) -> Path | None:
        """Find the authors' `train` folder, or their `test` one where there are no other images to read."""
        has_archive = self._image_folder("img_celeba") or self._image_folder("img_align_celeba")
        splits = ["train"] if has_archive else ["train", "test"]
        folders = self.root, self.root / _CROPPED
        return next((folder for split in splits for folder in folders if (folder / split).is_dir()), None)

    def _image_folder(self, name: str) -> Path | None:
        """Find a folder of images. Kaggle's archive nests it in another of the same name."""
        places = (self.root / name / name, self.root / name, self.root / "Img" / name)
        return next((path for path in places if path.is_dir()), None)

    def _listed(self, folder: Path, path: Path, with_boxes: bool) -> Sources:
        sources: Sources = {split: [] for split in SPLITS}
        for row in read_list(path, with_boxes):
            sources[row.split].append(Photo(folder / row.file_name, row.box))
        return apply_rule(sources, self.config.split)
