import base64
import json
import struct

import DracoPy
import numpy as np
import pytest
import trimesh

from oneview.errors import InputError
from oneview.meshes.batch import area_vectors
from oneview.meshes.files import read_centred_mesh, read_mesh

TRIANGLE = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
QUARTER_TURN_ABOUT_Z = [0, 0, 0.5**0.5, 0.5**0.5]
COMPONENT_TYPES = {"int16": 5122, "uint8": 5121, "uint16": 5123, "float32": 5126}


class Model:
    """A glTF file under construction, which starts with one node and one primitive."""

    def __init__(self, vertices=TRIANGLE, dtype="float32"):
        self.data = b""
        self.tree = {"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "bufferViews": [], "accessors": []}
        self.primitive = {"attributes": {"POSITION": self.add_accessor(vertices, dtype)}}
        self.tree |= {"nodes": [{"mesh": 0}], "meshes": [{"primitives": [self.primitive]}]}

    def add_view(self, data):
        self.tree["bufferViews"].append({"buffer": 0, "byteOffset": len(self.data), "byteLength": len(data)})
        self.data += data + bytes(-len(data) % 4)
        return len(self.tree["bufferViews"]) - 1

    def add_accessor(self, values, dtype="float32"):
        values = np.array(values, dtype)
        accessor = {
            "bufferView": self.add_view(values.tobytes()),
            "componentType": COMPONENT_TYPES[dtype],
            "count": len(values),
            "type": "SCALAR" if values.ndim == 1 else f"VEC{values.shape[1]}",
        }
        self.tree["accessors"].append(accessor)
        return len(self.tree["accessors"]) - 1

    def json(self, **buffer):
        return json.dumps(self.tree | {"buffers": [{"byteLength": len(self.data), **buffer}]}).encode()

    def glb(self, folder):
        text = self.json()
        text += b" " * (-len(text) % 4)
        chunks = (
            struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self.data), b"BIN") + self.data
        )
        (folder / "model.glb").write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
        return folder / "model.glb"

    def gltf(self, folder, uri):
        (folder / "model.gltf").write_bytes(self.json(uri=uri))
        return folder / "model.gltf"


def assert_triangles(path, expected):
    vertices, faces = read_mesh(path)
    np.testing.assert_allclose(vertices[faces].numpy(), expected, atol=1e-6)


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize(("mode", "order"), [(6, [0, 1, 2, 3, 4]), (5, [0, 1, 4, 2, 3])], ids=["fan", "strip"])
def test_fans_and_strips(tmp_path, mode, order, indexed):
    house = np.array([[0, 0, 0], [2, 0, 0], [2, 2, 0], [1, 3, 0], [0, 2, 0]])
    model = Model(house if indexed else house[order])
    model.primitive["mode"] = mode
    if indexed:
        model.primitive["indices"] = model.add_accessor(order, "uint8")
    assert area_vectors(*read_mesh(model.glb(tmp_path))).tolist() == [[0, 0, 4], [0, 0, 4], [0, 0, 2]]


def test_points_lines_and_other_scenes_are_left_out(tmp_path):
    model = Model()
    model.tree["meshes"][0]["primitives"] += [model.primitive | {"mode": mode} for mode in range(4)]
    model.tree["nodes"].append({"mesh": 0, "translation": [0, 0, 1]})
    model.tree |= {"scenes": [{"nodes": [1]}, {"nodes": [0]}], "scene": 1}
    assert_triangles(model.glb(tmp_path), [TRIANGLE])


def test_nested_transforms_apply_even_below_a_camera(tmp_path):
    model = Model()
    model.tree["cameras"] = [{"type": "perspective", "perspective": {"yfov": 1, "znear": 1, "aspectRatio": 1}}]
    model.tree["nodes"] = [
        {"matrix": [2, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 5, 1], "children": [1], "camera": 0},
        {"mesh": 0, "scale": [3, 1, 1], "rotation": QUARTER_TURN_ABOUT_Z, "translation": [1, 0, 0]},
    ]
    assert_triangles(model.glb(tmp_path), [[[2, 0, 5], [2, 3, 5], [0, 0, 5]]])


def test_a_mirrored_copy_still_faces_outwards(tmp_path):
    model = Model()
    model.tree["nodes"] = [{"mesh": 0, "children": [1]}, {"mesh": 0, "scale": [-1, 1, 1]}]
    assert_triangles(model.glb(tmp_path), [TRIANGLE, [[0, 1, 0], [-1, 0, 0], [0, 0, 0]]])


def test_gpu_instances(tmp_path):
    model = Model()
    attributes = {
        "TRANSLATION": model.add_accessor([[0, 0, 0], [0, 0, 1]]),
        "ROTATION": model.add_accessor([[0, 0, 0, 1], QUARTER_TURN_ABOUT_Z]),
    }
    model.tree["nodes"][0] |= {
        "scale": [1, 1, 2],
        "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}},
    }
    assert_triangles(model.glb(tmp_path), [TRIANGLE, [[0, 0, 2], [0, 1, 2], [-1, 0, 2]]])


def test_a_far_node_keeps_its_shape(tmp_path):
    model = Model(np.array(TRIANGLE) / 8)
    model.tree["nodes"][0]["translation"] = [400_000.3, 5_400_000.3, 0]
    mesh, _ = read_centred_mesh(model.glb(tmp_path))
    assert (mesh.vertices * 16).tolist() == [[-1, -1, 0], [1, -1, 0], [-1, 1, 0]]


def test_scenes_come_in_the_order_that_trimesh_gives(tmp_path):
    scene = trimesh.Scene()
    for index, parent in enumerate([None, "0", "0", None, "2"]):
        matrix = trimesh.transformations.compose_matrix([1, 2, (-1) ** index], None, [index, 1, 2], [index, 0, 3])
        shape = trimesh.creation.cone(1, 2, sections=3 + index)
        scene.add_geometry(shape, node_name=str(index), parent_node_name=parent, transform=matrix)
    scene.export(tmp_path / "scene.glb")
    assert_triangles(
        tmp_path / "scene.glb", trimesh.load_mesh(tmp_path / "scene.glb", process=False).triangles.astype("f4")
    )


def test_quantised_and_interleaved_positions(tmp_path):
    model = Model([[9, 0, 0, 0], [9, 32767, 0, 0], [9, 0, -32768, 0]], "int16")
    model.tree["accessors"][0] |= {"type": "VEC3", "byteOffset": 2, "normalized": True}
    model.tree["bufferViews"][0]["byteStride"] = 8
    assert_triangles(model.glb(tmp_path), [[[0, 0, 0], [1, 0, 0], [0, -1, 0]]])


@pytest.mark.parametrize("has_base", [True, False])
def test_sparse_positions(tmp_path, has_base):
    model = Model()
    accessor = model.tree["accessors"][0]
    accessor["sparse"] = {
        "count": 1,
        "indices": {"bufferView": model.add_view(b"\2"), "componentType": 5121},
        "values": {"bufferView": model.add_view(struct.pack("<3f", 4, 5, 6))},
    }
    if not has_base:
        del accessor["bufferView"]
    assert_triangles(model.glb(tmp_path), [[[0, 0, 0], [1 if has_base else 0, 0, 0], [4, 5, 6]]])


def draco_model(compressed):
    model = Model()
    del model.tree["accessors"][0]["bufferView"]
    extension = {"bufferView": model.add_view(compressed), "attributes": {"POSITION": 0}}
    model.primitive["extensions"] = {"KHR_draco_mesh_compression": extension}
    model.tree["extensionsRequired"] = ["KHR_draco_mesh_compression"]
    return model


def test_draco(tmp_path):
    box = trimesh.creation.box([1, 2, 3])
    compressed = DracoPy.encode(box.vertices, box.faces, quantization_bits=16)
    vertices, faces = read_mesh(draco_model(compressed).glb(tmp_path))
    assert trimesh.Trimesh(vertices.numpy(), faces.numpy()).volume == pytest.approx(6, rel=1e-3)
    with pytest.raises(InputError, match="Draco data is damaged"):
        read_mesh(draco_model(compressed[:30]).glb(tmp_path))


def test_buffers_in_the_file_and_beside_it(tmp_path):
    model = Model()
    model.tree["images"] = [{"uri": "missing.png"}]
    uri = "data:application/octet-stream;base64," + base64.b64encode(model.data).decode()
    assert_triangles(model.gltf(tmp_path, uri), [TRIANGLE])

    (tmp_path / "real/data").mkdir(parents=True)
    (tmp_path / "real/data/a b.bin").write_bytes(model.data)
    path = model.gltf(tmp_path / "real", "data/a%20b.bin")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())
    (tmp_path / "link.gltf").symlink_to(path)
    assert_triangles(path, [TRIANGLE])
    assert_triangles(tmp_path / "link.gltf", [TRIANGLE])


@pytest.mark.parametrize("uri", ["../a.bin", "%2E%2E/a.bin", "{}/a.bin", "file://{}/a.bin", "link.bin", "up/a.bin"])
def test_buffers_outside_the_folder_are_refused(tmp_path, uri):
    model = Model()
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "a.bin").write_bytes(model.data)
    (folder / "link.bin").symlink_to(tmp_path / "a.bin")
    (folder / "up").symlink_to(tmp_path)
    with pytest.raises(InputError, match="outside its folder"):
        read_mesh(model.gltf(folder, uri.format(tmp_path)))


def test_missing_and_truncated_buffers_are_named(tmp_path):
    model = Model()
    path = model.gltf(tmp_path, "a.bin")
    with pytest.raises(InputError, match=r"'a\.bin' is missing"):
        read_mesh(path)
    (tmp_path / "a.bin").write_bytes(model.data[:-1])
    with pytest.raises(InputError, match="truncated: 35 of 36 bytes"):
        read_mesh(path)


def test_a_glb_cut_anywhere_is_refused(tmp_path):
    path = Model().glb(tmp_path)
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match="truncated"):
            read_mesh(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "must form a tree"),
        ({"nodes": [{"mesh": -1}]}, r"meshes\[-1\], which it lacks"),
        ({"meshes": [{}]}, "missing or unknown: 'primitives'"),
        ({"asset": {"version": "1.0"}}, "only glTF 2"),
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "needs EXT_meshopt_compression"),
        ({"accessors": [{"componentType": 5126, "type": "VEC3", "count": 3}]}, "has no data"),
        ({"accessors": [{"componentType": 5126, "type": "VEC3", "count": 6, "bufferView": 0}]}, "do not fit"),
        ({"accessors": [{"componentType": 5126, "type": "VEC3", "count": 4 * 10**9, "sparse": {}}]}, "the limit is"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, change, message):
    model = Model()
    model.tree |= change
    with pytest.raises(InputError, match=message):
        read_mesh(model.glb(tmp_path))


def test_indices_cannot_reach_the_next_primitive(tmp_path):
    model = Model()
    model.tree["meshes"][0]["primitives"].append(dict(model.primitive))
    model.primitive["indices"] = model.add_accessor([0, 1, 3], "uint16")
    with pytest.raises(InputError, match="vertices that it lacks"):
        read_mesh(model.glb(tmp_path))


def test_copies_are_counted_before_they_are_made(tmp_path):
    model = Model()
    model.primitive["indices"] = model.add_accessor([0, 1, 2] * 10_000, "uint8")
    model.tree |= {"nodes": [{"mesh": 0}] * 2001, "scenes": [{"nodes": list(range(2001))}]}
    with pytest.raises(InputError, match="it has over 20,000,000 faces"):
        read_mesh(model.glb(tmp_path))
