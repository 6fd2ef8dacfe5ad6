import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from oneview.errors import InputError
from oneview.media.images import WrongSizeError, read_mask, read_photo

GREY = np.random.default_rng(0).integers(0, 256, (6, 10), np.uint8)


def tagged(path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(GREY).save(path, exif=exif)
    return path


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA", "LA", "I;16"])
def test_every_mode_gives_the_same_photo(tmp_path, mode):
    image = Image.fromarray(GREY.astype(np.uint16) * 257) if mode == "I;16" else Image.fromarray(GREY).convert(mode)
    image.save(tmp_path / "photo.JPG", "png")  # decoded by content, whatever the name
    assert (np.asarray(read_photo(tmp_path / "photo.JPG", (6, 10), (6, 10))) == GREY[..., None]).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_gives_what_a_viewer_shows(tmp_path, orientation):
    with Image.open(tagged(tmp_path / "photo.png", orientation)) as image:
        shown = np.asarray(ImageOps.exif_transpose(image))
    assert (np.asarray(read_photo(tmp_path / "photo.png", shown.shape, shown.shape))[..., 0] == shown).all()


def test_a_rotation_that_contradicts_the_record_is_ignored(tmp_path):
    assert (np.asarray(read_photo(tagged(tmp_path / "photo.png", 6), (6, 10), (6, 10)))[..., 0] == GREY).all()


@pytest.mark.filterwarnings("ignore:.*EXIF")
@pytest.mark.parametrize("exif", [b"Exif\0\0garbage", b"Exif\0\0II*\0\x08\0\0\0\xff\xff\x12\x01"])
def test_broken_exif(tmp_path, exif):
    Image.new("RGB", (10, 6), (90, 90, 90)).save(tmp_path / "photo.jpg", exif=exif)
    assert read_photo(tmp_path / "photo.jpg", (6, 10), (3, 5)).getpixel((0, 0)) == (90, 90, 90)


def test_quickly_decoded_jpegs_stay_aligned(tmp_path):
    ramp = np.linspace(0, 255, 201).round().astype(np.uint8)
    Image.fromarray(np.tile(ramp, (99, 1))).save(tmp_path / "ramp.jpg", quality=98)
    found = np.asarray(read_photo(tmp_path / "ramp.jpg", (99, 201), (10, 20)))[5, 1:-1, 0]
    assert np.abs(found - ((np.arange(1, 19) + 0.5) * 201 / 20 - 0.5) * 255 / 200).max() < 2


@pytest.mark.parametrize(("mode", "on"), [("L", 255), ("L", 1), ("1", 255), ("P", 255), ("RGB", 1), ("RGBA", 255)])
def test_masks_as_tools_save_them(tmp_path, mode, on):
    Image.fromarray((GREY > 128).astype(np.uint8) * on).convert(mode).save(tmp_path / "mask.png")
    assert (np.asarray(read_mask(tmp_path / "mask.png", (6, 10), (6, 10))) == 255 * (GREY > 128)).all()


@pytest.mark.parametrize("read", [read_photo, read_mask])
def test_bad_files_are_named(tmp_path, read):
    path = tmp_path / "a.png"
    with pytest.raises(InputError, match=r"a\.png is missing"):
        read(path, (6, 10), (6, 10))
    Image.fromarray(GREY).save(path)
    with pytest.raises(WrongSizeError, match=r"a\.png is 10 x 6 but its record says 12 x 6"):
        read(path, (6, 12), (6, 10))
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(InputError, match=r"a\.png is not a readable image"):
        read(path, (6, 10), (6, 10))
