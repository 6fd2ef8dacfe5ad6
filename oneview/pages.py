"""Writing HTML pages from Jinja templates, which escape whatever the user has named."""

import base64
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined

from oneview.files import write_text

_JINJA = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


class Note(NamedTuple):
    """A line of text on a page."""

    text: str
    color: tuple[int, int, int] | None = None  # of the object that it is about


def write_page(path: Path, template: Path, **values: Any) -> None:
    write_text(path, _JINJA.from_string(template.read_text("utf-8")).render(values) + "\n")


def png_url(content: bytes) -> str:
    """Return a URL that holds the picture itself, for a page that is one file."""
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"
