import numpy as np
import pytest
import torch
import trimesh
from PIL import Image, ImageStat
from torch.nn import functional as F
from torch.testing import assert_close

from oneview.datamodules.manifest.generate import MeshScenesConfig, generate_mesh_scenes
from oneview.datamodules.symmetric.generate import CarsConfig, generate_cars
from oneview.errors import InputError
from oneview.kernels import rasterize
from oneview.meshes import Mesh, read_mesh, read_textured_mesh, sample_texture
from oneview.meshes.export import write_textured_mesh

QUARTERS = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 0]]], np.uint8)
# Its corners are those of a 2 x 2 image, from the top left and clockwise.
SQUARE = Mesh(
    torch.tensor([[-0.5, -0.5, 1], [1.5, -0.5, 1], [1.5, 1.5, 1], [-0.5, 1.5, 1]]), torch.tensor([[0, 1, 2], [0, 2, 3]])
)
SQUARE_UV = torch.tensor([[0.0, 1], [1, 1], [1, 0], [0, 0]])
POSITIONS = "v -0.5 -0.5 1\nv 1.5 -0.5 1\nv 1.5 1.5 1\nv -0.5 1.5 1\n"


def drawn(path):
    mesh = read_textured_mesh(path)
    assert_close(mesh[:2], tuple(read_mesh(path)))
    return (mesh.albedo(rasterize(mesh, None, torch.eye(3), (2, 2)))[0] * 255).round().byte().numpy()


@pytest.mark.parametrize("wrap", ["clamp", "repeat"])
def test_bilinear_values_and_gradients_match_grid_sample(wrap):
    texture = torch.rand(2, 5, 7, 3, dtype=torch.float64, requires_grad=True)
    uv = (torch.rand(2, 6, 4, 2, dtype=torch.float64) * 2 - 0.5).requires_grad_()
    copies = 3 if wrap == "repeat" else 1
    maps = texture.permute(0, 3, 1, 2).repeat(1, 1, copies, copies)
    grid = (2 * uv - 1) * torch.tensor([1, -1]) / copies
    expected = F.grid_sample(maps, grid, padding_mode="border", align_corners=False).permute(0, 2, 3, 1)
    found = sample_texture(texture, uv, wrap=wrap)
    assert_close(found, expected)
    weights = torch.randn_like(found)
    assert_close(*(torch.autograd.grad(image, (texture, uv), weights) for image in (found, expected)))


@pytest.mark.parametrize("side", [32, 8, 2])
def test_a_mipmapped_pixel_averages_the_texels_that_it_spans(side):
    texture = torch.rand(32, 32, 3)
    centres = (torch.arange(side) + 0.5) / side
    uv = torch.cartesian_prod(1 - centres, centres).flip(1).view(1, side, side, 2)
    uv[:, :, side // 2 :, 0] += 5 * (side > 2)  # a seam, which must not blur the pixels beside it
    expected = F.avg_pool2d(texture.permute(2, 0, 1), 32 // side).permute(1, 2, 0)
    assert_close(sample_texture(texture, uv, mipmap=True)[0], expected)


def test_mipmaps_of_an_odd_size_have_gradients():
    texture, uv = torch.rand(5, 11, 1).double().requires_grad_(), torch.rand(2, 3, 3, 2).double()
    assert torch.autograd.gradcheck(lambda texture: sample_texture(texture, uv, mipmap=True), texture)
    assert_close(sample_texture(torch.ones(5, 11, 1), uv.float(), mipmap=True), torch.ones(2, 3, 3, 1))


@pytest.mark.parametrize("suffix", [".obj", ".glb"])
def test_a_texture_that_trimesh_wrote_is_drawn_upright(tmp_path, suffix):
    write_textured_mesh(tmp_path / f"square{suffix}", SQUARE, SQUARE_UV, Image.fromarray(QUARTERS))
    assert (drawn(tmp_path / f"square{suffix}") == QUARTERS).all()


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".glb"])
def test_vertex_colours(tmp_path, suffix):
    colors = QUARTERS.reshape(4, 3)
    trimesh.Trimesh(*SQUARE, vertex_colors=colors, process=False).export(tmp_path / f"square{suffix}")
    assert_close(
        read_textured_mesh(tmp_path / f"square{suffix}").colors, torch.tensor(colors / 255).float()[SQUARE.faces]
    )


def test_an_obj_as_windows_tools_save_it(tmp_path):
    (tmp_path / "my maps").mkdir()
    Image.fromarray(QUARTERS).save(tmp_path / "my maps/oak 1.png")
    materials = "newmtl my oak\nKd 0.6 0.6 0.6\nmap_Kd -s 1 1 1 -clamp on my maps\\oak 1.png\nnewmtl teal\nKd 0 0.6 1\n"
    (tmp_path / "my square.mtl").write_text(materials, "utf-8-sig", newline="\r\n")
    start = f"mtllib my square.mtl\n{POSITIONS}vt 0 1\nvt 1 1\nvt 1 0\nvt 0 0\n"
    (tmp_path / "oak.obj").write_text(f"{start}usemtl my oak\nf 1/-4 2/-3 3/3 4/4\n", newline="\r\n")
    (tmp_path / "teal.obj").write_text(f"{start}usemtl teal\nf 1//1 2//1 3//1 4//1\n")
    assert (drawn(tmp_path / "oak.obj") == QUARTERS).all()
    assert (drawn(tmp_path / "teal.obj") == [0, 153, 255]).all()


def test_a_ply_as_meshlab_saves_it(tmp_path):
    Image.fromarray(QUARTERS).save(tmp_path / "skin.png")
    header = "ply\nformat ascii 1.0\ncomment TextureFile skin.png\nelement vertex 4\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz")
    header += "element face 1\nproperty list uchar int vertex_indices\nproperty list uchar float texcoord\nend_header\n"
    (tmp_path / "scan.ply").write_text(f"{header}{POSITIONS.replace('v ', '')}4 0 1 2 3 8 0 1 1 1 1 0 0 0\n")
    assert (drawn(tmp_path / "scan.ply") == QUARTERS).all()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../other.png", "outside its folder"),
        ("link.png", "outside"),
        ("gone.png", "missing"),
        ("a.mtl", "not a readable picture"),
    ],
)
def test_a_bad_texture_is_named(tmp_path, name, message):
    Image.fromarray(QUARTERS).save(tmp_path / "other.png")
    (folder := tmp_path / "model").mkdir()
    (folder / "link.png").symlink_to(tmp_path / "other.png")
    (folder / "a.mtl").write_text(f"newmtl a\nmap_Kd {name}\n")
    (folder / "a.obj").write_text(f"mtllib a.mtl\n{POSITIONS}usemtl a\nf 1 2 3\n")
    with pytest.raises(InputError, match=message):
        read_textured_mesh(folder / "a.obj")


def test_the_generators_draw_a_meshs_own_texture(tmp_path):
    box = trimesh.creation.box([3, 1, 2])
    mesh = Mesh(torch.tensor(box.vertices).float(), torch.tensor(box.faces))
    (folder := tmp_path / "meshes").mkdir()
    write_textured_mesh(folder / "box.obj", mesh, torch.rand(8, 2), Image.new("RGB", (4, 4), "lime"))
    cars = CarsConfig(meshes=folder, views=1, textures=True)
    generate_cars(tmp_path / "cars", cars)
    generate_mesh_scenes(tmp_path / "rooms", MeshScenesConfig(meshes=folder, scenes=1, side=64, textures=True))

    room, mask = (Image.open(tmp_path / f"rooms/{name}") for name in ("images/train_0_0.jpg", "masks/train_0_0.png"))
    car = Image.open(tmp_path / "cars/train/image/000000_image.png")
    for red, green, blue in (car.getpixel((32, 32)), ImageStat.Stat(room, mask).median):
        assert green > max(50, 2 * red, 2 * blue)
    Image.new("RGB", (4, 4), "red").save(next(folder.glob("*.png")))
    with pytest.raises(InputError, match="have changed"):
        generate_cars(tmp_path / "cars", cars)


def test_a_part_one_pixel_wide_is_not_blurred_by_the_empty_pixels_beside_it():
    uv = torch.zeros(1, 3, 3, 2)
    uv[0, :, 1] = torch.tensor([0.5 + 1 / 32, 1 - 1 / 32])
    texture = torch.rand(16, 16, 3)
    assert_close(sample_texture(texture, uv, mipmap=True)[0, 1, 1], texture[0, 8])


def test_sixteen_bits_comments_and_map_options(tmp_path):
    Image.fromarray(np.full((2, 2), 0x6666, np.uint16)).save(tmp_path / "grey.png")
    (tmp_path / "a.mtl").write_text("newmtl a # grey\nmap_Kd -o 1e-05 0 0 -imfchan r grey.png # a scan\n")
    (tmp_path / "a.obj").write_text(f'mtllib "a.mtl"\n{POSITIONS}usemtl a\nf 1 2 3 4\n')
    assert (drawn(tmp_path / "a.obj") == 0x66).all()

    header = "ply\nformat ascii 1.0\nelement vertex 4\n" + "".join(f"property float {axis}\n" for axis in "xyz")
    header += "element face 1\nproperty list uchar int vertex_indices\n"
    header += "".join(f"property ushort {name}\n" for name in ("red", "green", "blue"))
    (tmp_path / "a.ply").write_text(f"{header}end_header\n{POSITIONS.replace('v ', '')}4 0 1 2 3 26214 257 0\n")
    assert (drawn(tmp_path / "a.ply") == [0x66, 1, 0]).all()
