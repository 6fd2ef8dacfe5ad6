"""OBJ, OFF, PLY and STL files, written here byte by byte."""

import struct
import tracemalloc

import numpy as np
import pytest

from oneview.errors import InputError
from oneview.meshes.batch import area_vectors
from oneview.meshes.files import read_centred_mesh, read_mesh

VERTICES = [[0, 0, 0], [2, 0, 0], [2, 2, 0], [1, 3, 0], [0, 2, 0], [1, 0, 1]]
FACES = [[0, 1, 5], [0, 1, 2, 3, 4], [5, 1, 2, 4]]
TRIANGLES = [[0, 1, 5], [0, 1, 2], [0, 2, 3], [0, 3, 4], [5, 1, 2], [5, 2, 4]]


def lines(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def obj(vertices=VERTICES, faces=FACES):
    return lines([["v", *v] for v in vertices] + [["f", *(index + 1 for index in f)] for f in faces]).encode()


def off(vertices=VERTICES, faces=FACES, header="OFF\n", extra=()):
    rows = [[*v, *extra] for v in vertices] + [[len(f), *f, *extra] for f in faces]
    return f"{header}{len(vertices)} {len(faces)} 0\n{lines(rows)}".encode()


def ply_header(encoding, vertices, faces, coordinate):
    return (
        f"ply\nformat {encoding} 1.0\ncomment the header stops at end_header\nelement vertex {len(vertices)}\n"
        + "".join(f"property {coordinate} {axis}\n" for axis in "xyz")
        + f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )


def text_ply(vertices=VERTICES, faces=FACES):
    return (ply_header("ascii", vertices, faces, "float") + lines(vertices + [[len(f), *f] for f in faces])).encode()


def binary_ply(vertices=VERTICES, faces=FACES, order="<", line_end="\n"):
    encoding = "binary_little_endian" if order == "<" else "binary_big_endian"
    header = ply_header(encoding, vertices, faces, "double").replace("\n", line_end)
    rows = [struct.pack(f"{order}3d", *v) for v in vertices] + [
        struct.pack(f"{order}B{len(f)}i", len(f), *f) for f in faces
    ]
    return header.encode() + b"".join(rows)


def text_stl(faces=TRIANGLES):
    loops = [lines(["vertex", *VERTICES[index]] for index in face) for face in faces]
    facets = "".join(f"facet normal 0 0 0\nouter loop\n{loop}endloop\nendfacet\n" for loop in loops)
    return f"solid a\n{facets}endsolid a\n".encode()


def binary_stl():
    facets = [struct.pack("<12x9f2x", *np.take(VERTICES, face, axis=0).ravel()) for face in TRIANGLES]
    return b"solid, as some exporters say".ljust(80) + struct.pack("<I", len(facets)) + b"".join(facets)


@pytest.fixture
def read(tmp_path):
    def read(suffix, content, reader=read_mesh):
        path = tmp_path / f"model.{suffix}"
        path.write_bytes(content)
        return reader(path)

    return read


def assert_is_the_model(mesh):
    assert mesh.vertices[mesh.faces].tolist() == np.take(VERTICES, TRIANGLES, axis=0).tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("suffix", "write"), [("obj", obj), ("off", off), ("ply", text_ply), ("stl", text_stl)])
def test_text_files(read, suffix, write, line_end, encoding):
    assert_is_the_model(read(suffix, write().decode().replace("\n", line_end).encode(encoding)))


@pytest.mark.parametrize("faces", [FACES, FACES[:1] + TRIANGLES[1:4] + FACES[2:], TRIANGLES])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("order", "<>")
def test_binary_ply(read, order, line_end, faces):
    mesh = read("ply", binary_ply(VERTICES, faces, order, line_end))
    assert mesh.vertices.tolist() == VERTICES
    assert mesh.faces.tolist() == TRIANGLES


def test_a_ply_body_may_begin_with_a_line_feed(read):
    (x,) = struct.unpack("<d", b"\n" + bytes(7))
    assert_is_the_model(read("ply", binary_ply([[x, 0, 0], *VERTICES[1:]], line_end="\r")))


def test_other_ply_elements_and_properties_are_passed_over(read):
    header = (
        "ply\nformat binary_little_endian 1.0\nelement note 2\nproperty list ushort char text\n"
        "element face 3\nproperty uchar flags\nproperty list uchar float texcoord\n"
        "property list int ushort vertex_index\nproperty short quality\n"
        "element vertex 6\nproperty uchar red\nproperty float z\nproperty short y\nproperty double x\nend_header\n"
    )
    notes = b"\3\0abc\1\0d"
    faces = [struct.pack(f"<BB{8 * len(f)}xi{len(f)}Hh", 9, 2 * len(f), len(f), *f, 9) for f in FACES]
    vertices = [struct.pack("<Bfhd", 9, z, y, x) for x, y, z in VERTICES]
    assert_is_the_model(read("ply", b"".join([header.encode(), notes, *faces, *vertices])))


@pytest.mark.parametrize(
    "content",
    [
        off(header="OFF"),
        off(header="OFF "),
        off(header="COFF\n", extra=[255, 0, 0, 255]),
        off(header="NOFF\n", extra=[0, 0, 1]),
        off(header="# SHOW OFF 1 2\nOFF\n\n# counts\n", extra=["# remark\n"]),
        off(faces=[[0, 1], *FACES]),
        off().rstrip(),
    ],
    ids=["ModelNet", "one line", "colours", "normals", "comments", "an edge", "no last line end"],
)
def test_off_variants(read, content):
    assert_is_the_model(read("off", content))


@pytest.mark.parametrize(
    "content",
    [binary_stl(), binary_stl() + b"\0\0", text_stl().upper(), text_stl(TRIANGLES[:2]) + text_stl(TRIANGLES[2:])],
    ids=["binary", "padded", "capitals", "two solids"],
)
def test_stl_variants(read, content):
    assert_is_the_model(read("stl", content))


def test_unreadable_stl_normals_are_passed_over_in_silence(read, caplog):
    assert_is_the_model(read("stl", text_stl().replace(b"normal 0", b"normal -1.#IND00")))
    assert not caplog.records


WITH_POLYGONS = [("obj", obj), ("off", off), ("ply", text_ply), ("ply", binary_ply)]


@pytest.mark.parametrize(("suffix", "write"), WITH_POLYGONS)
def test_a_notch_stays_open(read, suffix, write):
    outline = [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]
    mesh = read(suffix, write([[x, y, 0] for x, y in outline], [range(8)]))
    assert area_vectors(*mesh).norm(dim=1).sum() / 2 == 7


@pytest.mark.parametrize(("suffix", "write"), WITH_POLYGONS)
def test_map_coordinates_are_centred_before_they_are_rounded(read, suffix, write):
    origin = np.array([400_000.123, 5_400_000.456, 100])
    vertices = (np.array(VERTICES) / 100 + origin).tolist()
    unused = [0, 0, 0]
    mesh, centre = read(suffix, write([*vertices, unused]), read_centred_mesh)
    np.testing.assert_allclose(centre - origin, [0.01, 0.015, 0.005], atol=1e-8)
    np.testing.assert_allclose(mesh.vertices.numpy(), (np.array(VERTICES) - [1, 1.5, 0.5]) / 100, atol=1e-8)
    assert mesh.vertices.numpy().dtype == np.float32


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("off", off().rstrip()),
        ("ply", text_ply().rstrip()),
        ("ply", binary_ply()),
        ("ply", binary_ply(faces=TRIANGLES)),
        ("stl", binary_stl()),
        ("stl", text_stl().removesuffix(b" a\n")),
    ],
    ids=["OFF", "text PLY", "mixed PLY", "binary PLY", "binary STL", "text STL"],
)
def test_a_file_cut_anywhere_is_refused(read, suffix, content):
    assert_is_the_model(read(suffix, content))
    for length in range(len(content)):
        with pytest.raises(InputError, match=f"model.{suffix}"):
            read(suffix, content[:length])
    with pytest.raises(InputError, match="truncated"):
        read(suffix, content[:-3])


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("stl", text_stl() + text_stl()[:-40], "truncated"),
        ("stl", binary_stl() + bytes(50), "more than the 6 faces"),
        ("obj", obj() + b"f 1/1/1 2/2/2 3", "truncated"),
        ("obj", obj([[1e39, 0, 0], *VERTICES[1:]]), "not finite in float32"),
        ("off", off(faces=[[0, 1, 2, -1]]), "vertices that it lacks"),
        ("off", off(header="4OFF\n", extra=[1]), "must begin with OFF"),
        ("ply", text_ply(faces=[]), "holds no triangles"),
        ("ply", text_ply(faces=[[0, 1, 2.5]]), "not whole numbers"),
        ("ply", text_ply() + b"3 0 1 2\n", "more numbers"),
        ("ply", text_ply().replace(b"\n3 0 1 5", b"\n-3 0 1 5"), "list of length -3"),
        ("ply", binary_ply().replace(b"double y", b"real y"), "property real y"),
        ("fbx", b"", "suffix is not one of"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_wrong_is_named(read, suffix, content, message):
    with pytest.raises(InputError, match=message):
        read(suffix, content)


@pytest.mark.parametrize("count", [19_000_000, 4_000_000_000])
@pytest.mark.parametrize("claim", ["OFF faces", "OFF vertices", "PLY faces", "PLY vertices", "STL faces"])
def test_a_header_cannot_make_the_reader_allocate(read, claim, count):
    content = {
        "OFF faces": off().replace(b"6 3 0", b"6 %d 0" % count),
        "OFF vertices": off().replace(b"6 3 0", b"%d 3 0" % count),
        "PLY faces": binary_ply().replace(b"face 3", b"face %d" % count),
        "PLY vertices": binary_ply().replace(b"vertex 6", b"vertex %d" % count),
        "STL faces": bytes(80) + struct.pack("<I", count) + bytes(100),
    }[claim]
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"truncated|over 20,000,000 faces"):
            read(claim[:3], content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 5_000_000
