"""Resumable, verified downloads."""

import gzip
import hashlib
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Container
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import requests
from rich.progress import DownloadColumn, TransferSpeedColumn

from oneview import __version__
from oneview.errors import InputError
from oneview.files import atomic
from oneview.terminal import progress_bar, say

_ATTEMPTS = 5
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Source:
    url: str
    sha256: str | None = None  # without one, the caller verifies the content


def download(source: Source, folder: Path) -> Path:
    """Fetch a file into `folder`, carrying on from an earlier attempt. A file already there is only verified."""
    path = folder / source.url.rsplit("/", 1)[1]
    by_hand = f"Run the command again to retry, or save {source.url} as {path} yourself and then run it."
    if path.exists():
        if problem := _problem(path, source):
            raise InputError(f"{path} {problem}. Delete it. {by_hand}")
        return path
    folder.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.part")
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            _fetch_rest(source.url, partial)
            break
        except requests.RequestException as error:
            if attempt == _ATTEMPTS or isinstance(error, requests.HTTPError):
                reason = error if isinstance(error, requests.HTTPError) else type(error).__name__
                raise InputError(f"Could not download {source.url} ({reason}). {by_hand}") from None
    if problem := _problem(partial, source):
        partial.unlink()
        raise InputError(f"The file that {source.url} sent {problem}. {by_hand}")
    return partial.replace(path)


def download_folder(source: Source, folder: Path) -> Path:
    """Fetch a .zip or .tgz file to beside `folder`, unpack it as that folder, and return the archive's path.

    Its content appears only once all is unpacked, and without the archive's top folder if there is just one.
    """
    folder = folder.resolve()
    archive = download(source, folder / ".archive" if folder.is_mount() else folder.parent)
    staging = folder / ".unpacking"
    was_there = folder.exists()
    shutil.rmtree(staging, ignore_errors=True)
    try:
        if archive.suffix == ".zip":
            extract(archive, staging, last=())
        else:
            _extract_tar(archive, staging)
        entries = visible_entries(staging)
        for path in visible_entries(entries[0]) if len(entries) == 1 and entries[0].is_dir() else entries:
            path.rename(folder / path.name)
    except (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{archive} cannot be unpacked ({error}). Delete it, and run the command again.") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if not was_there and folder.exists() and not any(folder.iterdir()):
            folder.rmdir()
    return archive


def visible_entries(folder: Path) -> list[Path]:
    """List what a folder holds, less what operating systems leave in one."""
    return [path for path in folder.glob("[!.]*") if path.name not in ("__MACOSX", "lost+found")]


def _fetch_rest(url: str, partial: Path) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    # Byte ranges only line up when the server does not compress.
    headers = {"User-Agent": f"oneview/{__version__}", "Accept-Encoding": "identity", "Range": f"bytes={have}-"}
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        if have and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left to fetch
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):  # it must not replace what we have
            raise requests.HTTPError("the server sent a web page, probably about a quota or a login")
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            have = 0
        total = have + int(response.headers.get("Content-Length", 0)) or None
        with partial.open("ab" if have else "wb") as file, progress_bar(DownloadColumn(), TransferSpeedColumn()) as bar:
            task = bar.add_task(partial.stem, total=total, completed=have)
            for chunk in response.iter_content(1 << 16):
                bar.advance(task, file.write(chunk))


def _problem(path: Path, source: Source) -> str | None:
    """Say what is wrong with a downloaded file, if anything."""
    with path.open("rb") as file:
        if file.read(512).lstrip().lower().startswith((b"<!doctype html", b"<html")):
            return "is a web page, probably about a quota or a login, and not the data"
        file.seek(0)
        if source.sha256 and hashlib.file_digest(file, "sha256").hexdigest() != source.sha256:
            return "is damaged or incomplete: its SHA-256 differs from the published one"
    return None


def extract(archive: Path, folder: Path, last: Container[str]) -> None:
    """Unpack the files that `folder` lacks. Those named in `last` come at the end, so they mark a whole dataset."""
    with zipfile.ZipFile(archive) as content, progress_bar() as bar:
        members = [name for name in content.namelist() if not name.endswith("/")]
        members.sort(key=lambda name: name in last)
        for name in bar.track(members, description=f"Unpacking {archive.name}"):
            path = _path_inside(folder, name, archive)
            if not path.exists():
                with atomic(path) as partial:
                    partial.write_bytes(content.read(name))


def _extract_tar(archive: Path, folder: Path) -> None:
    """Unpack the plain files, and no links or devices."""
    say(f"Unpacking {archive.name}")
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as content:
        for member in content:
            if member.isfile() and (file := content.extractfile(member)):
                path = _path_inside(folder, member.name, archive)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(file.read())
        stream.read()  # gzip checks its CRC only at the very end


def _path_inside(folder: Path, name: str, archive: Path) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise InputError(f"{archive} has an entry, {name}, that points outside its folder. Do not use it.")
    return folder / name
