"""The shipped YAML files. Each starts with a comment that describes it in one line."""

from pathlib import Path

_FOLDER = Path(__file__).parent


def experiments() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.yaml"))}


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("presets/*.yaml"))}


def sweeps() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("sweeps/*.yaml"))}


def describe(path: Path) -> str:
    return path.read_text().partition("\n")[0].lstrip("# ")
