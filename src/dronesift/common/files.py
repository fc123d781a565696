"""Writing files so that a kill or a full disk leaves the old content or the new, never half."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

Stamp = tuple[int, int] | None  # None for a file that is out of reach


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` on success.

    Replacing also protects DVC's cache: writing in place would go through a hard or soft link.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # a failed write() does not say where
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def write_parquet(path: Path, table: "pd.DataFrame") -> None:
    with replacing(path) as scratch:
        table.to_parquet(scratch, index=False)


def append_line(path: Path, text: str) -> None:
    """A line that a kill or a full disk cut short is ended first, so that it spoils no other."""
    with path.open("ab+") as file:
        file.seek(max(file.tell() - 1, 0))
        file.write(b"\n" * (file.read(1) not in b"\n") + text.encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())


def stamp_of(path: Path) -> Stamp:
    """Tells when a file has changed. Hashing an archive would take as long as scanning it."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def digest(*parts: object) -> str:
    """A short name for the given values, the same on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def content_digest(files: Iterable[Path]) -> str:
    hashes = []
    for path in files:
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(*hashes)
