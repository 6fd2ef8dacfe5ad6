"""The one table of papers, and the way to a paper in the user's own code."""

import sys
from importlib import import_module
from pathlib import Path

from oneview.errors import InputError
from oneview.lightning_modules import meshrcnn, unsup3d, visual_dynamics
from oneview.lightning_modules.paper import Paper
from oneview.settings import require_known

PAPERS = {"meshrcnn": meshrcnn.PAPER, "unsup3d": unsup3d.PAPER, "dynamics": visual_dynamics.PAPER}


def is_users_code(name: str) -> bool:
    """Say whether the `paper` key names code to import, rather than an entry of the table."""
    return ":" in name or name.endswith(".py")


def anchored(name: str, folder: Path) -> str:
    """Return the `paper` key with its file's path made absolute, starting from `folder`."""
    source, _, attribute = name.rpartition(":")
    if not source.endswith(".py"):
        return name
    return f"{(folder / Path(source).expanduser()).resolve()}:{attribute}"


def find_paper(name: str) -> Paper:
    """Return a paper of the table, or import the one that `file.py:NAME` or `package.module:NAME` names."""
    if not is_users_code(name):
        require_known("paper", name, PAPERS)
        return PAPERS[name]
    source, _, attribute = name.rpartition(":")
    if name.endswith(".py") or not source:
        raise InputError(f"paper={name} must name a module and a Paper in it, as in paper=my_model.py:PAPER.")
    module = _import_file(Path(source)) if source.endswith(".py") else _import_package(source)
    paper = getattr(module, attribute, None)
    if not isinstance(paper, Paper):
        raise InputError(f"{source} has no Paper called {attribute}. docs/extending.md shows how to write one.")
    return paper


def _import_file(path: Path) -> object:
    """Import it from its folder, so that it finds the files beside it and loader processes find its classes."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path in `paper`.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = _import_package(path.stem)
    if Path(getattr(module, "__file__", None) or "").resolve() != path.resolve():
        raise InputError(f"Python already has another module called {path.stem}. Rename {path}.")
    return module


def _import_package(name: str) -> object:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # it exists, and one of its own imports failed
        raise InputError(f"There is no module {name}. Install it, or give its file, as in my_model.py:PAPER.") from None
