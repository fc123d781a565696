"""Label files, on disk or inside a zip, behind one interface."""

import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from dronesift.common.errors import DronesiftError
from dronesift.common.tables import decode, text_lines

MAX_BYTES = 1 << 29
MAX_EXPANSION, SMALL_BYTES = 200, 1 << 24  # labels compress some tens of times
BLOCK_BYTES = 1 << 22
HEAD_BYTES = 8192
NEAR_LEVELS = 5  # how far above a file its class names may lie
MALFORMED = (
    ValueError,
    KeyError,
    IndexError,
    TypeError,
    AttributeError,
    OverflowError,
    ZeroDivisionError,
)


@dataclass(frozen=True)
class LabelFile:
    path: Path  # in a zip, the archive's path and then the member's
    size: int
    open: Callable[[], Any]
    expected: bool = False  # to hold labels: it has a clip's name, or the user named it

    def content(self, limit: int = -1) -> bytes:
        with self._opened(whole=limit < 0) as file:
            return bytes(file.read(limit))

    def mentions(self, key: str) -> bool:
        """Whether a JSON file has that key or string, found without holding the file."""
        wanted, before = f'"{key}"'.encode(), b""
        with self._opened(whole=self.expected) as file:
            for block in islice(
                iter(partial(file.read, BLOCK_BYTES), b""), MAX_BYTES // BLOCK_BYTES
            ):
                if wanted in before + block:
                    return True
                before = block[-len(wanted) :]
        return False

    @contextmanager
    def _opened(self, whole: bool = True) -> Iterator[Any]:
        if whole and self.size > MAX_BYTES:
            raise DronesiftError(f"{self.path}: over 512 MiB. Export fewer clips at a time.")
        try:
            with self.open() as file:
                yield file
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise DronesiftError(
                f"{self.path}: cannot be unzipped ({error}). Export it again."
            ) from error

    def head(self) -> str:
        """Enough to recognise a format by. Never fails on a file that is not text."""
        return self.content(HEAD_BYTES).decode("utf-8-sig", errors="replace")

    def text(self) -> str:
        return decode(self.path, self.content())

    def lines(self) -> Iterator[tuple[str, str]]:
        """Each line that says something, after its place for messages."""
        for number, line in enumerate(text_lines(self.text()), 1):
            if line.strip(" \t,;\r\n") and not line.lstrip().startswith("#"):
                yield f"line {number}", line.strip()

    def json(self, shrink: Callable[[dict[str, Any]], Any] | None = None) -> Any:
        """`shrink` replaces each object as it is parsed, so that a million fit in memory."""
        try:
            return json.loads(self.text(), object_hook=shrink)
        except (ValueError, RecursionError) as error:
            raise DronesiftError(
                f"{self.path}: not valid JSON ({error}). Export it again."
            ) from error

    def xml(self) -> ElementTree.Element:
        *_, root = self.elements()
        return root

    def elements(self) -> Iterator[ElementTree.Element]:
        """Each as it ends, so that the caller can clear it."""
        try:
            with self._opened() as file:  # expat refuses entity bombs itself
                yield from (element for _, element in ElementTree.iterparse(file))
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise DronesiftError(
                f"{self.path}: not valid XML ({error}). Export it again."
            ) from error

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Turn what a parser trips on into a message that says where."""
        try:
            yield
        except MALFORMED as error:
            why = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise DronesiftError(
                f"{self.path}, {place}: {why}. Correct it, or export the labels again."
            ) from error


class Tree(ExitStack):
    """Files by path. Zips stay open, as if they were folders, until the tree is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._files: dict[Path, LabelFile] = {}
        self._near: dict[tuple[Path, tuple[str, ...]], LabelFile | None] = {}

    def add(self, path: Path) -> list[LabelFile]:
        """Returns the file, or the members of a zip."""
        files = list(self._members(path)) if path.suffix.lower() == ".zip" else [_on_disk(path)]
        self._files |= {file.path: file for file in files}
        return files

    def _members(self, path: Path) -> Iterator[LabelFile]:
        try:
            archive = self.enter_context(zipfile.ZipFile(path))
        except zipfile.BadZipFile as error:
            raise DronesiftError(f"{path}: not a whole zip file. Download it again.") from error
        for member in archive.infolist():
            parts = [
                part
                for part in member.filename.replace("\\", "/").split("/")
                if part not in ("", ".")
            ]
            if not member.is_dir() and not any(
                part.startswith((".", "__MACOSX")) for part in parts
            ):
                packed = member.compress_size
                if member.file_size > max(MAX_EXPANSION * packed, SMALL_BYTES):
                    raise DronesiftError(
                        f"{path}: {member.filename} expands over {MAX_EXPANSION} times, as no "
                        "labels do. Export them again."
                    )
                yield LabelFile(
                    path.joinpath(*parts), member.file_size, partial(archive.open, member)
                )

    def near(self, path: Path, *names: str, levels: int = NEAR_LEVELS) -> LabelFile | None:
        """The closest file of one of these names, beside `path` or above it."""
        for folder in path.parents[:levels]:
            if (folder, names) not in self._near:
                found = (self._get(folder / name) for name in names)
                self._near[folder, names] = next(filter(None, found), None)
            if file := self._near[folder, names]:
                return file
        return None

    def _get(self, path: Path) -> LabelFile | None:
        return self._files.get(path) or (_on_disk(path) if path.is_file() else None)


def _on_disk(path: Path) -> LabelFile:
    return LabelFile(path, path.stat().st_size, partial(path.open, "rb"))


def number_cells(line: str) -> list[str]:
    """Of a row of numbers. An empty cell keeps its place, or the rest would change columns."""
    line = line.replace('"', "").strip().rstrip(",;")
    if ";" in line:  # then any comma marks decimals
        line = line.replace(",", ".")
    return re.split(r"\s*[,;]\s*| *\t *| +", line)
