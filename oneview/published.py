"""Where the papers' authors publish their weights and data. Pix3D's addresses are in `datamodules/pix3d/`."""

import shlex
from pathlib import Path
from typing import NamedTuple

_MESH_RCNN = "https://dl.fbaipublicfiles.com/meshrcnn"
_UNSUP3D = "https://www.robots.ox.ac.uk/~vgg/research/unsup3d/data"


class Model(NamedTuple):
    url: str  # of a checkpoint, or of a zip file that holds one
    description: str


# The second part of a name is the experiment that the model was trained as.
MODELS = {
    "authors/meshrcnn_pix3d": Model(f"{_MESH_RCNN}/pix3d/meshrcnn_R50.pth", "Mesh R-CNN for furniture in photos (S1)"),
    "authors/meshrcnn_pix3d_s2": Model(f"{_MESH_RCNN}/pix3d/meshrcnn_S2_R50.pth", "The same, trained on the S2 split"),
    "authors/meshrcnn_shapenet": Model(f"{_MESH_RCNN}/shapenet/voxmesh_R50.pth", "Mesh R-CNN for one object on black"),
    "authors/unsup3d_celeba": Model(f"{_UNSUP3D}/pretrained_celeba.zip", "Unsup3D for people's faces"),
    "authors/unsup3d_cat": Model(f"{_UNSUP3D}/pretrained_cat.zip", "Unsup3D for cats' faces"),
    "authors/unsup3d_synface": Model(f"{_UNSUP3D}/pretrained_synface.zip", "Unsup3D for rendered faces"),
    "authors/unsup3d_syncar": Model(f"{_UNSUP3D}/pretrained_syncar.zip", "Unsup3D for rendered cars, from above"),
}

# The datasets that are one archive each, by their usual folder under `data/`.
ARCHIVES = {
    "synface": f"{_UNSUP3D}/synface.zip",
    "cat_combined": f"{_UNSUP3D}/cat_combined.zip",
    "syncar": f"{_UNSUP3D}/syncar.zip",
    "exercise": "http://visualdynamics.csail.mit.edu/exercise_dataset.zip",
}
SHAPENET_SPLIT = f"{_MESH_RCNN}/shapenet/pix2mesh_splits_val05.json"
SHAPENET_RENDERINGS = "http://cvgl.stanford.edu/data2/ShapeNetRendering.tgz"


def names_a_model(run: Path) -> bool:
    """Say whether `run` is meant as one of `MODELS`. A folder or file of the user's own at that path comes first."""
    return run.parent == Path("authors") and not run.exists()


def download_hint(root: Path) -> str | None:
    """Return a sentence that names the command to fill `root`, if that is named after one of the `ARCHIVES`."""
    if root.name not in ARCHIVES:
        return None
    return f"To get the authors', run: oneview data download {root.name} --out {shlex.quote(str(root))}"
