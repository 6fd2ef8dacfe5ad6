import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageFilter

from oneview.errors import InputError
from oneview.media.images import WrongSizeError
from oneview.media.masks import read_mask

SIZE = (96, 128)


def draw_chair(scale=1):
    picture = Image.new("L", (SIZE[1] * scale, SIZE[0] * scale))
    for box in ([40, 15, 46, 80], [80, 15, 86, 80], [40, 15, 86, 50]):
        ImageDraw.Draw(picture).rectangle([scale * edge for edge in box], 255)
    return picture.rotate(7)


CHAIR = np.asarray(draw_chair()) > 0
LABELS = (CHAIR * np.where(np.arange(SIZE[1]) < 64, 1, 2)).astype(np.uint8)


@pytest.fixture
def read(tmp_path):
    """Saves a picture, and reads it back as booleans."""

    def save_and_read(picture, name="mask.png", size=SIZE, **options):
        picture = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
        picture.save(tmp_path / name, **options)
        mask = read_mask(tmp_path / name, size)
        assert mask.mode == "L" and set(np.unique(mask)) <= {0, 255}
        return np.asarray(mask) > 0

    return save_and_read


def painted(*colors):
    return np.uint8(colors)[LABELS if len(colors) == 3 else CHAIR.astype(int)]


def with_palette(indices, *colors):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(np.uint8(colors).tobytes())
    return picture


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_white_on_black(read, mode):
    assert np.array_equal(read(draw_chair().convert(mode)), CHAIR)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("u1", [0, 1, 1]),
        ("u1", [0, 1, 7]),
        ("u1", [0, 1, 255]),
        ("u1", [16, 235, 235]),
        ("u2", [0, 1, 1]),
        ("u2", [0, 3, 26001]),
        ("i4", [0, 1, 70000]),
        ("f4", [0, 1, 5]),
    ],
)
def test_labels(read, dtype, values):
    assert np.array_equal(read(np.array(values, dtype)[LABELS], "mask.tif"), CHAIR)


def test_small_labels_count_however_thin(read):
    labels = np.random.default_rng(0).integers(0, 6, SIZE, np.uint8)
    assert np.array_equal(read(labels), labels > 0)


@pytest.mark.parametrize(
    "colors",
    [
        [(0, 0, 0), (0, 0, 1)],
        [(0, 0, 0), (0, 0, 255)],
        [(0, 0, 0), (64, 0, 0), (0, 255, 0)],
        [(68, 1, 84), (253, 231, 37)],
    ],
)
def test_coloured_masks(read, colors):
    assert np.array_equal(read(painted(*colors)), CHAIR)


@pytest.mark.parametrize("name", ["mask.jpg", "mask.webp"])
@pytest.mark.parametrize("quality", [30, 75, 100])
@pytest.mark.parametrize("color", [(255, 255, 255), (128, 128, 128), (255, 0, 0)])
def test_compression_noise_is_not_object(read, name, quality, color):
    found = read(painted((0, 0, 0), color), name, quality=quality)
    assert (found & CHAIR).sum() / (found | CHAIR).sum() > 0.95


def test_a_jpeg_saved_again_as_a_png(tmp_path, read):
    draw_chair().save(tmp_path / "first.jpg")
    with Image.open(tmp_path / "first.jpg") as noisy:
        assert np.array_equal(read(noisy), CHAIR)


@pytest.mark.parametrize("soft", [draw_chair(2).reduce(2), draw_chair().filter(ImageFilter.GaussianBlur(2))])
@pytest.mark.parametrize("held_in", ["grey", "alpha", "floats"])
def test_a_soft_edge_is_cut_at_half(read, soft, held_in):
    coverage = np.asarray(soft)
    pixels = {"grey": coverage, "alpha": np.dstack([0 * coverage, coverage]), "floats": np.float32(coverage / 255)}
    assert np.array_equal(read(pixels[held_in], "mask.tif"), coverage > 127)


@pytest.mark.parametrize("ground", [(68, 1, 84), (255, 255, 255), (128, 128, 128), (0, 0, 0)])
def test_label_0_of_a_palette_is_background(read, ground):
    assert np.array_equal(read(with_palette(LABELS, ground, (200, 0, 0), (0, 0, 90))), CHAIR)


@pytest.mark.parametrize("name", ["mask.png", "mask.gif"])
@pytest.mark.parametrize("color", [(255, 255, 255), (255, 0, 0)])
def test_a_palette_picture_on_black_is_read_as_shown(read, name, color):
    assert np.array_equal(read(with_palette(~CHAIR, color, (0, 0, 0)), name), CHAIR)


@pytest.mark.parametrize(
    "colors",
    [[(0, 0, 0, 0), (0, 0, 0, 255)], [(255, 255, 255, 0), (255, 255, 255, 255)], [(0, 0, 0, 0), (255, 0, 0, 100)]],
)
def test_masks_held_in_alpha(read, colors):
    assert np.array_equal(read(painted(*colors)), CHAIR)


def test_a_transparent_palette_entry(read):
    assert np.array_equal(read(with_palette(~CHAIR, (0, 0, 0), (255, 255, 255)), "mask.gif", transparency=1), CHAIR)


def test_a_cut_out_keeps_its_black_parts(read):
    photo = np.random.default_rng(0).integers(0, 256, (*SIZE, 3), np.uint8)
    photo[LABELS == 1] = 0
    assert np.array_equal(read(np.dstack([photo, draw_chair()])), CHAIR)


def test_a_cut_out_of_a_dark_object_is_more_than_its_highlights(read):
    photo = np.full((*SIZE, 3), 12, np.uint8)
    photo[30:34, 60:64] = 255
    assert np.array_equal(read(np.dstack([photo, draw_chair()])), CHAIR)


def test_white_on_black_inside_a_clear_margin(read):
    pixels = painted((0, 0, 0, 255), (255, 255, 255, 255))
    pixels[:5] = 0
    assert np.array_equal(read(pixels), CHAIR)


@pytest.mark.parametrize("mode", ["L", "P", "RGBA"])
def test_empty_and_full_masks(read, mode):
    assert not read(Image.new(mode, SIZE[::-1])).any()
    assert read(Image.new("L", SIZE[::-1], "white").convert(mode)).all()


@pytest.mark.parametrize("name", ["mask.png", "mask.tif"])
@pytest.mark.parametrize(
    ("orientation", "shown"), [(2, CHAIR[:, ::-1]), (3, CHAIR[::-1, ::-1]), (6, np.rot90(CHAIR, -1)), (6, CHAIR)]
)
def test_exif_orientation_is_applied_unless_it_contradicts_the_record(read, name, orientation, shown):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    assert np.array_equal(read(draw_chair(), name, shown.shape, exif=exif), shown)


def test_bad_files_are_named(tmp_path):
    path = tmp_path / "a.png"
    with pytest.raises(InputError, match=r"a\.png is missing"):
        read_mask(path, SIZE)
    draw_chair().save(path)
    with pytest.raises(WrongSizeError, match=r"a\.png is 128 x 96 but its record says 96 x 128"):
        read_mask(path, SIZE[::-1])
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(InputError, match=r"a\.png is not a readable image"):
        read_mask(path, SIZE)
