"""Look a dataset over before hours are spent on it."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from dronesift.boxes import XYWH, Array, areas
from dronesift.common.errors import DronesiftError, collecting
from dronesift.common.parallel import map_clips
from dronesift.dataset.alignment import MotionPeaks, find_misalignment
from dronesift.dataset.catalogue import read_catalogue
from dronesift.dataset.discovery import Clip, find_clips
from dronesift.dataset.labelling import condensed, label_clip, no_target_message, orphan_messages
from dronesift.dataset.pairing import Pairing, label_files, pair_labels
from dronesift.dataset.selection import Reach
from dronesift.dataset.shards import CHUNK, encode_chunk
from dronesift.evaluation.detection import SIZES
from dronesift.flow.lucas_kanade import grey, quantised_flow
from dronesift.flow.settings import FlowSettings
from dronesift.labels.reader import read_labels
from dronesift.labels.settings import LabelSettings
from dronesift.labels.tally import Tally, unused
from dronesift.report.drawing import panel
from dronesift.video.info import VideoInfo
from dronesift.video.reader import read_info

WIDEST = Reach((-8, *range(-4, 5), 8))  # what all the models of a preset read
MAX_PANELS = 240
MAX_ALIGNED_BOXES = 5000


@dataclass
class ClipAudit:
    clip: str
    status: str = "refused"
    frames: int = 0
    width: int | None = None
    height: int | None = None
    last_time_s: float | None = None
    fps: float | None = None
    damage: list[str] = field(default_factory=list)
    labelled_frames: int = 0
    empty_frames: int = 0
    boxes: int = 0
    boxes_by_class: dict[str, int] = field(default_factory=dict)
    usable_classes: list[str] = field(default_factory=list)  # of the boxes that are not ignored
    boxes_by_size: dict[str, int] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    alignment: str | None = None  # None when the labels fit, or the motion cannot tell
    shard_bytes: int = 0  # an estimate, for frames and flow
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Audit:
    clips: list[ClipAudit] = field(default_factory=list)
    videos_without_labels: list[str] = field(default_factory=list)
    labels_without_videos: list[str] = field(default_factory=list)
    duplicates: list[list[str]] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    disk_bytes: int = 0  # the shards, and their copy in DVC's cache
    problems: list[str] = field(default_factory=list)  # all of them, the clips' included
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Job:
    clip: Clip
    pairing: Pairing  # this clip's share of it
    drone_free: bool
    settings: LabelSettings
    draw: bool


def audit_dataset(path: Path, settings: LabelSettings) -> tuple[Audit, list[Array]]:
    """Audit a dataset folder or one video. Also returns a contact sheet's panels."""
    try:
        clips = find_clips(path)
    except DronesiftError as error:
        faults = read_labels(label_files(path), settings)[1] if path.is_dir() else []
        return Audit(problems=list(map(str, [error, *faults]))), []
    names = [clip.name for clip in clips]
    root, places = path, [path]
    if path.is_file():  # one video: look only at what shares its name
        root = path.parent
        places = [p for p in root.iterdir() if p.name.lower().startswith(path.stem.lower())]
    files = [file for place in places for file in label_files(place)]
    pairing = pair_labels(root, files, clips, settings)
    errors, drone_free = list(pairing.errors), set()
    if path.is_dir():
        with collecting(errors):
            drone_free = set(read_catalogue(root, names).query("drone_free")["clip"])

    drawn = set(list(pairing.labels)[:: max(-(-len(pairing.labels) // MAX_PANELS), 1)])
    jobs = [
        _Job(c, pairing.of(c.name), c.name in drone_free, settings, c.name in drawn) for c in clips
    ]
    results = map_clips(_audit_clip, jobs, "checking")

    audit = Audit([result for result, _, _ in results], problems=list(map(str, errors)))
    copies = defaultdict(list)
    for result, content, _ in results:
        audit.problems += result.problems
        audit.notes += result.notes
        audit.tally.add(result.tally)
        audit.disk_bytes += 2 * result.shard_bytes
        copies[content].append(result.clip)
    audit.duplicates = [same for content, same in copies.items() if content and len(same) > 1]
    stills = {clip.name for clip in clips if clip.is_still}
    for same in audit.duplicates:
        if same[0] in stills:
            audit.notes.append(f"{' and '.join(same)}: are the same image, so they share a split.")
        else:
            audit.problems.append(f"{' and '.join(same)} are the same video. Keep one.")
    audit.videos_without_labels = sorted(set(names) - pairing.labels.keys() - drone_free)
    if path.is_dir():
        audit.labels_without_videos = sorted({str(labels.source) for labels in pairing.orphans})
        audit.problems += orphan_messages(pairing.orphans)
        audit.tally.add(unused(pairing.orphans, "with no footage"))
        classes = {name for clip in audit.clips for name in clip.usable_classes}
        if not audit.problems and (problem := no_target_message(path, classes)):
            audit.problems.append(problem)
    audit.notes = condensed(audit.notes)
    return audit, [picture for _, _, picture in results if picture is not None]


def _audit_clip(job: _Job) -> tuple[ClipAudit, str | None, Array | None]:
    clip, result = job.clip, ClipAudit(job.clip.name)
    content = picture = None
    errors: list[DronesiftError] = []
    result.tally = unused(job.pairing.labels.get(clip.name, ()), "of a clip with a problem")
    with collecting(errors):
        info = read_info(clip.path, clip.images)
        result.status, result.frames, result.damage = info.status, info.frames, info.damage
        result.width, result.height = info.width, info.height
        result.last_time_s = round(info.times[-1], 4)
        result.fps = info.fps and round(info.fps, 3)
        if info.damage:
            result.problems.append(
                f"{clip.path}: damaged ({info.damage[0]}). Only its first {info.usable_frames} "
                "frames can be trained on."
            )
        content = clip.digest()
        labels, result.notes, result.tally = label_clip(
            clip.name, info, job.pairing, job.drone_free, job.settings
        )
        stored = WIDEST.at_the_rate_of([info]).frames(info, labels["frame"].unique())
        result.shard_bytes = _shard_bytes(clip, info) * len(stored)
        if info.guessed_fps:
            result.notes.append(
                f"{clip.name}: has no timestamps, so {info.guessed_fps:.4g} fps is a guess."
            )
        boxes = labels.dropna(subset="label")
        result.usable_classes = sorted(boxes["label"][~boxes["ignore"]].unique())
        sides = np.sqrt(areas(boxes[XYWH].to_numpy()))
        result.labelled_frames, result.boxes = labels["frame"].nunique(), len(boxes)
        result.empty_frames = len(labels) - len(boxes)
        result.boxes_by_class = boxes["label"].value_counts().to_dict()
        result.boxes_by_size = {
            name: int(((sides >= low) & (sides < high)).sum())
            for name, (low, high) in SIZES.items()
        }
        if len(boxes):
            result.alignment, picture = _look_at_boxes(clip, info, boxes, float(np.median(sides)))
        if result.alignment:
            result.problems.append(
                f"{clip.name}: {result.alignment}. Export the labels again from this very video."
            )
    result.problems += map(str, errors)
    return result, content, picture if job.draw else None


def _look_at_boxes(
    clip: Clip, info: VideoInfo, boxes: pd.DataFrame, box_px: float
) -> tuple[str | None, Array | None]:
    peaks, shown, picture = MotionPeaks(box_px), boxes["frame"].iloc[len(boxes) // 2], None
    for frame in islice(clip.reader(), info.usable_frames):
        peaks.push(frame.pixels.luma)
        if frame.index == shown:
            picture = panel(
                frame.rgb(),
                boxes[boxes["frame"] == shown].head(MAX_PANELS),
                f"{clip.name}, frame {shown}",
            )
    real = boxes[~boxes["ignore"]]
    real = real[:: len(real) // MAX_ALIGNED_BOXES + 1]
    found = find_misalignment(
        peaks.positions(), real["frame"].to_numpy(), real[XYWH].to_numpy(), info.fps or 1
    )
    return str(found) if found else None, picture


def _shard_bytes(clip: Clip, info: VideoInfo) -> int:
    """For each frame: from the first chunk, packed as the pipeline would pack it."""
    frames = [frame.rgb() for frame in islice(clip.reader(), min(CHUNK, info.usable_frames))]
    flows = [quantised_flow(grey(a), grey(b), FlowSettings()) for a, b in pairwise(frames)]
    return sum(len(encode_chunk(chunk)) // len(chunk) for chunk in (frames, flows) if chunk)
