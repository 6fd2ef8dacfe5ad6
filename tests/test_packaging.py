"""A wheel holds every source file, however the source tree was obtained."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]
MAPPED_FOLDERS = ("datamodules", "experiments", "kernels", "lightning_modules")
# No list in the build's settings names these.
NEW_FILES = (
    "datamodules/new_dataset/__init__.py",
    "kernels/new_op/__init__.py",
    "lightning_modules/unsup3d/new_variant/__init__.py",
    "lightning_modules/unsup3d/new_variant/templates/page.html",
    "oneview/new_package/__init__.py",
)


def link_targets(tree):
    """Each link in oneview/, and the folder that it stands for."""
    folders = [tree / name for name in MAPPED_FOLDERS if name != "kernels"]
    folders += [path for path in (tree / "kernels").iterdir() if path.is_dir()]
    return {tree / "oneview" / folder.relative_to(tree): folder for folder in folders}


@pytest.fixture
def tree(tmp_path):
    """A copy of the sources with some new files, and without the links."""
    root = tmp_path / "tree"
    for name in ("oneview", *MAPPED_FOLDERS):
        shutil.copytree(REPOSITORY / name, root / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, root)
    for link in link_targets(root):
        link.unlink(missing_ok=True)
    for name in NEW_FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def installed_names(tree):
    names = set()
    for folder in ("oneview", *MAPPED_FOLDERS):
        files = [path.relative_to(tree).as_posix() for path in (tree / folder).rglob("*") if path.is_file()]
        names.update(file if folder == "oneview" else f"oneview/{file}" for file in files)
    return names


def add_links(tree, form):
    for link, folder in link_targets(tree).items():
        target = os.path.relpath(folder, link.parent)
        if form == "links":
            link.symlink_to(target)
        elif form == "text files":
            link.write_text(target)


def build(tree, kind):
    program = f"import setuptools.build_meta as backend; backend.build_{kind}('dist')"
    done = subprocess.run([sys.executable, "-c", program], cwd=tree, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (archive,) = (tree / "dist").iterdir()
    return archive


def names_in_wheel(tree):
    with zipfile.ZipFile(build(tree, "wheel")) as wheel:
        return {name for name in wheel.namelist() if ".dist-info/" not in name}


@pytest.mark.parametrize("form", ["links", "text files", "nothing"])
def test_the_wheel_holds_every_source_file(tree, form):
    expected = installed_names(tree)
    add_links(tree, form)
    assert names_in_wheel(tree) == expected


def test_a_wheel_from_the_sdist_holds_every_source_file(tree, tmp_path):
    expected = installed_names(tree)
    add_links(tree, "links")
    with tarfile.open(build(tree, "sdist")) as sdist:
        sdist.extractall(tmp_path / "unpacked")
    (unpacked,) = (tmp_path / "unpacked").iterdir()
    assert names_in_wheel(unpacked) == expected


def test_the_top_level_folder_does_not_shadow_hugging_faces_kernels(tmp_path):
    installed = tmp_path / "kernels/__init__.py"
    installed.parent.mkdir()
    installed.touch()
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}  # searched after the working folder, as site-packages is
    program = "import kernels; print(kernels.__file__)"
    found = subprocess.check_output([sys.executable, "-c", program], cwd=REPOSITORY, env=environment, text=True)
    assert found.strip() == str(installed)
