import pytest
import torch
from torch.testing import assert_close

from oneview.errors import InputError
from oneview.meshes.batch import area_vectors
from oneview.meshes.binvox import read_binvox
from oneview.meshes.export import write_mesh
from oneview.meshes.files import read_mesh

SQUARE = "v 0 0 0\nv 2 0 0\nv 2 1 0\nv 0 1 0\n"


@pytest.mark.parametrize(
    "content",
    [
        (SQUARE + "f 1 2 3\nf 1 3 4\n").encode(),
        (SQUARE + "f 1 2 3 4").encode(),
        b"v 0 0 0\nv 2 0 0\nv 2 1 0\nf -3 -2 -1\n  v 0 1 0 # last\nf -4 -2 \\\n -1\n",
        (SQUARE + "v 99 99 99\nf 1 2 3 4\n").encode(),
        (SQUARE + "f 1 2 3 4\n").replace("\n", "\r\n").encode("utf-8-sig"),
        (SQUARE + "f 1 2 3 4\n").replace(" ", "\t").encode(),
        ("# modèle\n" + SQUARE + "f 1 2 3 4\n").encode("cp1252"),
        ("mtllib gone.mtl\n" + SQUARE + "vt 0 0\nusemtl a\nf 1/1 2/1 3/1\ng b\nusemtl b\nf 1/1 3/1 4/1\n").encode(),
    ],
    ids=["plain", "quad", "negative", "unused vertex", "BOM and CRLF", "tabs", "Windows-1252", "materials"],
)
def test_obj_files_as_tools_save_them(tmp_path, content):
    (tmp_path / "square.OBJ").write_bytes(content)
    mesh = read_mesh(tmp_path / "square.OBJ")
    assert area_vectors(*mesh).sum(0).tolist() == [0, 0, 4]
    assert mesh.vertices.unique(dim=0).tolist() == [[0, 0, 0], [0, 1, 0], [2, 0, 0], [2, 1, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no triangles"),
        (SQUARE, "holds no triangles"),
        (SQUARE + "f 1 2 9\n", "vertices that it lacks"),
        (SQUARE + "f 0 1 2\n", "vertices that it lacks"),
        (SQUARE + "f 1 2 3\nf 1 3", "line 6: 'f 1 3'"),
        (SQUARE.replace("2 1", "2,5 1") + "f 1 2 3\n", "line 3: 'v 2,5 1 0'"),
        (SQUARE.replace("2 1", "nan 1") + "f 1 2 3\n", "not finite"),
    ],
)
def test_bad_files_are_named(tmp_path, content, message):
    (tmp_path / "bad.obj").write_text(content)
    with pytest.raises(InputError, match=f"bad.obj.*{message}"):
        read_mesh(tmp_path / "bad.obj")


@pytest.mark.parametrize("suffix", ["obj", "glb", "ply", "off", "stl"])
def test_round_trip(tmp_path, box_mesh, suffix):
    mesh = box_mesh((0, 1), (-2, 0), (3, 6))
    write_mesh(tmp_path / f"box.{suffix}", mesh)
    vertices, faces = read_mesh(tmp_path / f"box.{suffix}")
    assert_close(vertices[faces], mesh.vertices[mesh.faces])
    assert faces.dtype == torch.int64


def test_binvox(tmp_path):
    head, path = b"#binvox 1\r\ndim 2 2 2\r\ntranslate 1 2 3\r\nscale 4\r\ndata\r\n", tmp_path / "a.binvox"
    path.write_bytes(head + bytes([0, 5, 1, 1, 0, 2]))  # index 5 is x = 1, z = 0, y = 1
    occupied, translate, scale = read_binvox(path)
    assert occupied.nonzero().tolist() == [[0, 1, 1]] and (translate, scale) == ([1, 2, 3], 4)
    for content in (head + bytes([0, 5]), head + bytes([0, 8, 1]), head.replace(b"2 2 2", b"2 2 4"), b""):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a whole binvox"):
            read_binvox(path)
