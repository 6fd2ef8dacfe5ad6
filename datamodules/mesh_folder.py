"""A user's folder of meshes, as the generators take it: checked, and divided so that no shape is in two splits."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from oneview.datamodules.inventory import Inventory, hash_files, hash_values
from oneview.datamodules.parallel import parallel_map
from oneview.datamodules.shape_identity import group_shapes, shape_signature
from oneview.datamodules.splits import (
    POOL,
    SPLITS,
    Selection,
    SplitRule,
    assign_splits,
    list_collection,
    sort_into_sources,
    split_named_by,
    without_split_words,
)
from oneview.errors import InputError
from oneview.folders import report_unused, with_suffixes
from oneview.meshes.files import MESH_SUFFIXES, mesh_files, read_centred_mesh, read_textured_mesh
from oneview.terminal import listing, say


class MeshFolder(NamedTuple):
    splits: dict[str, list[Path]]
    digest: str  # changes with any of the files, or their names


def read_mesh_folder(folder: Path, rule: SplitRule, with_paint: bool = False, has_classes: bool = False) -> MeshFolder:
    """List and check the meshes, and divide them.

    Args:
        with_paint: whether their colours and textures are checked, and enter the digest, too.
        has_classes: whether subfolders are classes, each of which then keeps a shape for training.
    """
    files = list_collection(folder)
    sources = sort_into_sources(folder, with_suffixes(files, MESH_SUFFIXES), rule, "split")
    paths = [path for source in sources.values() for path in source]
    if not with_paint:  # or any other file may be a material or a texture
        report_unused(folder, files, (file for path in paths for file in mesh_files(path)))
    if not paths:
        raise InputError(f"{folder} has no mesh files: {', '.join(sorted(MESH_SUFFIXES))}. Check the path.")

    results = parallel_map(_identify, paths, "Reading meshes")
    if problems := [result for result in results if isinstance(result, str)]:
        raise InputError(f"Correct or remove these meshes:{listing(problems)}")
    signatures, file_hashes = zip(*results, strict=True)
    inventory = Inventory(group_shapes(signatures), np.array(file_hashes, np.uint64))

    row_of = {path: row for row, path in enumerate(paths)}
    inventories = {name: inventory.select(np.array([row_of[p] for p in source])) for name, source in sources.items()}
    selections = assign_splits(inventories, "meshes")
    if "val" in selections and selections["val"] is selections["test"]:
        del selections["val"]  # or the weights would be chosen on what they are scored on
    if has_classes and POOL in sources:
        classes = np.array([class_of(path, folder, rule) for path in sources[POOL]])
        selections = _with_every_class_trained(selections, classes, inventories[POOL].contents)
    if "test" not in selections:
        say(f"{folder} holds too few shapes for any to be held out. Training on the result needs data.split=all.")
    splits = {split: [sources[source][row] for row in rows] for split, (source, rows) in selections.items()}
    names = [path.relative_to(folder).as_posix() for path in paths]
    if with_paint:
        file_hashes += tuple(parallel_map(_hash_paint, paths, "Reading textures"))
    return MeshFolder(splits, f"{hash_values(names, file_hashes):x}")


def _with_every_class_trained(
    selections: dict[str, Selection], classes: np.ndarray, shapes: np.ndarray
) -> dict[str, Selection]:
    """Move one shape, with its copies, into train for each class that the draw has left out of it."""
    is_trained = np.isin(np.arange(len(classes)), selections["train"].rows)
    for name in np.unique(classes):
        if not is_trained[classes == name].any():
            is_trained |= shapes == shapes[classes == name][0]
    held_out = [rows[~is_trained[rows]] for split, (_, rows) in selections.items() if split != "train"]
    # The last held-out part that is left is the test part.
    parts = dict(zip(("test", "val"), (rows for rows in reversed(held_out) if len(rows)), strict=False))
    parts["train"] = np.flatnonzero(is_trained)
    return {split: Selection(POOL, parts[split]) for split in SPLITS if split in parts}


def _hash_paint(path: Path) -> int:
    mesh = read_textured_mesh(path)
    return xxh3_64_intdigest(
        b"".join(values.numpy().tobytes() for values in (mesh.colors, mesh.texture_index, *mesh.textures))
    )


def class_of(path: Path, folder: Path, rule: SplitRule) -> str:
    """Return the first subfolder that a mesh is in, less the words that name its split, or else "object"."""
    subfolders = list(path.relative_to(folder).parts[:-1])
    position = next((n for n, name in enumerate(subfolders) if split_named_by(name)), None)
    if position is not None and rule == "auto":
        subfolders[position] = without_split_words(subfolders[position])
    return next(filter(None, subfolders), "object")


def _identify(path: Path) -> tuple[list[float], int] | str:
    """Return a mesh's signature and its file's hash, or why it cannot be used."""
    try:
        signature = shape_signature(read_centred_mesh(path)[0])
    except InputError as error:
        return str(error)
    return f"{path} has no surface area" if signature is None else (signature, hash_files(*mesh_files(path)))
