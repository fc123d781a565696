"""Which cameras to watch: from the command line, or from a YAML file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from dronesift.common.errors import DronesiftError
from dronesift.common.schema import Settings, Share
from dronesift.common.yaml_files import read_settings
from dronesift.dataset.discovery import clip_name, distinct_names
from dronesift.events.zones import Mask, Polygon
from dronesift.live.addresses import VARIABLE, Address

STREAMS = "rtsp", "rtsps", "http", "https"


@dataclass(frozen=True)
class Camera:
    name: str
    source: Address | Path
    model: Path | None = None
    min_score: float | None = None
    masks: tuple[Mask, ...] = ()


class _Listed(Settings):
    source: str
    model: Path | None = None
    min_score: Share | None = None
    ignore: tuple[Polygon, ...] = ()


class _CameraFile(Settings):
    version: Literal[1] = 1
    cameras: dict[Annotated[str, StringConstraints(min_length=1, max_length=100)], _Listed] = Field(
        min_length=1, max_length=1000
    )


def cameras_of(sources: Sequence[str], model: Path | None, min_score: float | None) -> list[Camera]:
    """`model` and `min_score` are for those that have none of their own."""
    cameras: list[Camera] = []
    for number, text in enumerate(sources, 1):
        if "://" not in text and text.lower().endswith((".yaml", ".yml")):
            cameras += _listed_in(Path(text))
            continue
        source = _source(text, Path(), f"source {number}")
        cameras.append(
            Camera(
                source.name if isinstance(source, Address) else clip_name(Path(source.name)), source
            )
        )
    return [
        replace(
            camera,
            name=name,
            model=camera.model or model,
            min_score=min_score if camera.min_score is None else camera.min_score,
        )
        for camera, name in zip(cameras, distinct_names(c.name for c in cameras), strict=True)
    ]


def _listed_in(path: Path) -> list[Camera]:
    """Paths in it are from its own folder."""
    return [
        Camera(
            name,
            _source(each.source, path.parent, f"{path}: cameras.{name}.source"),
            each.model and path.parent / each.model.expanduser(),
            each.min_score,
            tuple(Mask(polygon=polygon) for polygon in each.ignore),
        )
        for name, each in read_settings(path, _CameraFile, has_secrets=True).cameras.items()
    ]


def _source(text: str, base: Path, what: str) -> Address | Path:
    if "://" in text or VARIABLE.match(text):
        return Address.parse(text, STREAMS, what)
    if not (folder := Path(os.path.abspath(base / Path(text).expanduser()))).is_dir():  # noqa: PTH100
        raise DronesiftError(
            f"{what}: neither an rtsp:// or http:// address, nor a folder, nor a .yaml file. For a "
            "finished video, use `dronesift scan`."
        )
    return folder
