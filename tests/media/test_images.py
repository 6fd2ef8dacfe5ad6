import struct

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms

from oneview.errors import InputError
from oneview.media.images import IMAGE_SUFFIXES, WrongSizeError, read_image, read_photo

GREY = np.random.default_rng(0).integers(0, 256, (6, 10), np.uint8)
COLORS = np.random.default_rng(1).integers(0, 256, (6, 10, 3), np.uint8)
# By the EXIF standard's account of where the first row and column belong.
SHOWN = {1: GREY, 2: GREY[:, ::-1], 3: GREY[::-1, ::-1], 4: GREY[::-1]}
SHOWN |= {5: GREY.T, 6: GREY.T[:, ::-1], 7: GREY.T[::-1, ::-1], 8: GREY.T[::-1]}
TAGGED_FILES = [("a.png", {}), ("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"}), ("a.webp", {"lossless": True})]


@pytest.fixture(params=["read_image", "read_photo"])
def read(request):
    """Either reader, as a function from a path to signed pixels."""
    if request.param == "read_image":
        return lambda path, size=None: np.asarray(read_image(path), int)
    return lambda path, size=(6, 10): np.asarray(read_photo(path, size, size), int)


def tagged(path, orientation, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(GREY).save(path, exif=exif.tobytes(), **options)
    return path


def linear_profile():
    """sRGB's profile with a gamma of 1 in place of its tone curve."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    (start,) = struct.unpack_from(">I", profile, profile.index(b"rTRC") + 4)  # the three channels share it
    struct.pack_into(">HHI", profile, start + 8, 0, 0, 1 << 16)
    return bytes(profile)


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA", "LA", "I;16"])
def test_every_mode_gives_the_same_photo(tmp_path, read, mode):
    image = Image.fromarray(GREY.astype(np.uint16) * 257) if mode == "I;16" else Image.fromarray(GREY).convert(mode)
    image.save(tmp_path / "photo.JPG", "png")  # decoded by content, whatever the name
    assert (read(tmp_path / "photo.JPG") == GREY[..., None]).all()


@pytest.mark.parametrize("suffix", [".avif", ".bmp", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".mpo", ".pgm", ".tga"])
def test_usual_formats(tmp_path, read, suffix):
    assert suffix in IMAGE_SUFFIXES
    Image.fromarray(GREY).save(tmp_path / f"a{suffix}", quality=100)
    assert np.abs(read(tmp_path / f"a{suffix}") - GREY[..., None]).max() <= 4


def test_postscript_is_not_opened(tmp_path, read):
    Image.fromarray(GREY).save(tmp_path / "a.png", "eps")
    with pytest.raises(InputError, match="format is unknown"):
        read(tmp_path / "a.png")


def test_alpha_is_blended_with_white(tmp_path, read):
    Image.fromarray(np.dstack([COLORS, GREY])).save(tmp_path / "a.png")
    alpha = GREY[..., None] / 255
    assert np.abs(read(tmp_path / "a.png") - (alpha * COLORS + (1 - alpha) * 255)).max() <= 0.51


@pytest.mark.parametrize(("mode", "key"), [("P", 7), ("L", 7), ("RGB", (7, 7, 7)), ("I;16", 7 * 257)])
def test_a_transparent_colour_is_white(tmp_path, read, mode, key):
    grey = np.where(GREY > 128, GREY, 7)
    image = Image.fromarray(grey.astype(np.uint16) * 257) if mode == "I;16" else Image.fromarray(grey).convert(mode)
    image.save(tmp_path / "a.png", transparency=key)
    assert (read(tmp_path / "a.png") == np.where(GREY > 128, GREY, 255)[..., None]).all()


def test_clear_to_black_blends_nothing():
    alpha = np.where(GREY > 128, GREY - 128, 0)
    image = Image.fromarray(np.dstack([COLORS, alpha]))
    assert np.array_equal(read_image(image, clear_to_black=True), COLORS * (alpha > 0)[..., None])
    assert np.array_equal(np.asarray(image)[..., :3], COLORS)


@pytest.mark.parametrize(
    ("dtype", "white"),
    [("f4", 1), ("f4", 255), ("f4", 65535), (">u2", 65535), ("i4", 255), ("i4", 65535), ("u4", 2**32 - 1)],
)
def test_deep_tiffs(tmp_path, read, dtype, white):
    tifffile.imwrite(tmp_path / "a.tif", (GREY / 255 * white).astype(dtype))
    assert np.abs(read(tmp_path / "a.tif") - GREY[..., None]).max() <= 1


@pytest.mark.parametrize(
    ("values", "shown"),
    [([np.nan, -0.1, 0.2, 1.05], [0, 0, 51, 255]), ([0, 819, 4095], [0, 51, 255]), ([0, 0.04], [0, 10])],
)
def test_floats_in_unusual_ranges(values, shown):
    assert np.asarray(read_image(Image.fromarray(np.float32([values]))))[0, :, 0].tolist() == shown


def test_a_dark_16_bit_pgm_stays_dark(tmp_path, read):
    (tmp_path / "a.pgm").write_bytes(b"P5 10 6 65535\n" + np.full(60, 10 * 257, ">u2").tobytes())
    assert (read(tmp_path / "a.pgm") == 10).all()


@pytest.mark.parametrize(
    ("name", "mode", "color"), [("a.jpg", "CMYK", (0, 255, 255, 0)), ("a.tif", "LAB", (138, 128 + 81, 128 + 70))]
)
def test_red_in_other_colour_spaces(tmp_path, read, name, mode, color):
    Image.new(mode, (10, 6), color).save(tmp_path / name)
    assert np.abs(read(tmp_path / name) - [255, 0, 0]).max() <= 6


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_a_linear_profile_is_converted_once(tmp_path, read, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / "a.png", icc_profile=linear_profile())
    light = GREY[..., None] / 255
    encoded = 255 * np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
    assert np.abs(read(tmp_path / "a.png") - encoded).max() <= 2
    assert np.abs(np.asarray(read_image(read_image(tmp_path / "a.png"))) - encoded).max() <= 2


@pytest.mark.parametrize(
    "profile", [b"broken", ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()], ids=["broken", "sRGB"]
)
def test_profiles_that_change_nothing(tmp_path, read, profile):
    Image.fromarray(COLORS).save(tmp_path / "a.png", icc_profile=profile)
    assert np.array_equal(read(tmp_path / "a.png"), COLORS)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("name", "options"), [*TAGGED_FILES, ("a.heic", {"quality": -1})])
def test_exif_rotation_gives_what_a_viewer_shows(tmp_path, read, name, options, orientation):
    shown = SHOWN[orientation]
    assert np.array_equal(read(tagged(tmp_path / name, orientation, **options), shown.shape)[..., 0], shown)


@pytest.mark.parametrize("orientation", range(5, 9))
@pytest.mark.parametrize(("name", "options"), TAGGED_FILES)
def test_a_rotation_that_contradicts_the_record_is_ignored(tmp_path, name, options, orientation):
    photo = read_photo(tagged(tmp_path / name, orientation, **options), (6, 10), (6, 10))
    assert np.array_equal(photo.getchannel(0), GREY)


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


def test_the_wrong_size_is_named(tmp_path):
    with pytest.raises(WrongSizeError, match=r"a\.png is 10 x 6 but its record says 12 x 6"):
        read_photo(tagged(tmp_path / "a.png", 1), (6, 12), (6, 10))


@pytest.mark.parametrize("name", ["a.avif", "a.heic", "a.jpg", "a.png", "a.webp"])
def test_missing_and_truncated_files_are_named(tmp_path, read, name):
    path = tmp_path / name
    with pytest.raises(InputError, match=f"{name} is missing"):
        read(path)
    Image.fromarray(GREY).save(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=f"{name} is not a readable image"):
        read(path)


def test_damaged_pixels_do_not_pass_for_damaged_exif(tmp_path, read):
    path = tmp_path / "a.png"
    Image.fromarray(GREY).save(path)
    content = bytearray(path.read_bytes())
    content[content.index(b"IDAT") + 4] = 0
    path.write_bytes(content)
    with pytest.raises(InputError, match="not a readable image"):
        read(path)
