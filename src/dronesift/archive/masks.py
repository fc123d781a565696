"""A scan's masks: those of `ignore.json`, and the slips that stop a scan before it starts."""

import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from dronesift.archive.recordings import Listing, Recording
from dronesift.archive.results import Results
from dronesift.boxes import Size
from dronesift.common.errors import DronesiftError
from dronesift.common.files import write_text
from dronesift.common.tables import decode
from dronesift.events.zones import Mask, hidden_share
from dronesift.video.decoder import Decoder, UnreadableVideo

FORMAT_VERSION = 1
MAX_BYTES = 4 << 20


class _MaskFile(BaseModel):
    format_version: int
    masks: list[Mask]


def read_masks(path: Path) -> list[Mask]:
    cure = "Mend it, or move it away and draw them again in `dronesift review`."
    if path.stat().st_size > MAX_BYTES:
        raise DronesiftError(f"{path}: over 4 MiB. {cure}")
    try:
        stored = _MaskFile.model_validate_json(decode(path, path.read_bytes()))
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise DronesiftError(
            f"{path}: {place + ': ' * bool(place)}{problem['msg']}. {cure}"
        ) from error
    if stored.format_version > FORMAT_VERSION:
        raise DronesiftError(f"{path}: written by a newer dronesift. Upgrade to go on.")
    return stored.masks


def drawn_masks(results: Results) -> list[Mask]:
    return read_masks(results.masks) if results.masks.exists() else []


def write_masks(path: Path, masks: Sequence[Mask]) -> None:
    lines = ",\n".join(f"  {json.dumps(mask.model_dump(exclude_defaults=True))}" for mask in masks)
    write_text(path, f'{{"format_version": {FORMAT_VERSION}, "masks": [\n{lines}\n]}}\n')


def check_masks(boxes: Sequence[Mask], listing: Listing, results: Results) -> None:
    """`boxes` were typed for this scan, so each must hide something. A drawn mask need not."""
    sizes: dict[Mask, set[Size]] = {}
    for recording in listing.recordings:
        size = _size(recording, results) if recording.masks else None
        for mask in recording.masks:
            sizes.setdefault(mask, set()).update([size] if size else [])
        if size and hidden_share(recording.masks, size) == 1:
            raise DronesiftError(
                f"What is ignored hides the whole {size[0]}x{size[1]} picture of {recording.file}, "
                "so nothing could be found there. Make it smaller, or leave the file out."
            )
    for mask in boxes:
        if mask not in sizes:
            raise DronesiftError(
                f"--ignore: no file under {listing.root} matches {mask.files!r}. Mend the pattern."
            )
        if sizes[mask] and not any(hidden_share((mask,), size) for size in sizes[mask]):
            box, (width, height) = ",".join(f"{n:g}" for n in mask.box or ()), max(sizes[mask])
            raise DronesiftError(
                f"--ignore {box}: covers none of the {width}x{height} picture. Give whole pixels, "
                "from its top left."
            )


def _size(recording: Recording, results: Results) -> Size | None:
    if (outcome := results.outcome(recording)).frames:
        return outcome.size
    try:
        return next(iter(Decoder(recording.path))).size
    except UnreadableVideo:
        return None  # the scan will say so
