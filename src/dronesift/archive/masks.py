"""A mask that can only be a slip stops a scan before it starts."""

from collections.abc import Sequence

from dronesift.archive.recordings import Listing, Recording
from dronesift.archive.results import Results
from dronesift.boxes import Size
from dronesift.common.errors import DronesiftError
from dronesift.events.zones import Mask, hidden_share
from dronesift.video.decoder import Decoder, UnreadableVideo


def check_masks(masks: Sequence[Mask], listing: Listing, results: Results) -> None:
    sizes: dict[Mask, set[Size]] = {}
    for recording in listing.recordings:
        own = tuple(mask for mask in masks if mask.covers(recording.file))
        size = _size(recording, results) if own else None
        for mask in own:
            sizes.setdefault(mask, set()).update([size] if size else [])
        if size and hidden_share(own, size) == 1:
            raise DronesiftError(
                f"--ignore: hides the whole {size[0]}x{size[1]} picture of {recording.file}, so "
                "nothing could be found there. Make it smaller, or leave the file out."
            )
    for mask in masks:
        if mask not in sizes:
            raise DronesiftError(
                f"--ignore: no file under {listing.root} matches {mask.files!r}. Mend the pattern."
            )
        if sizes[mask] and not any(hidden_share((mask,), size) for size in sizes[mask]):
            box, (width, height) = ",".join(f"{n:g}" for n in mask.box), max(sizes[mask])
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
