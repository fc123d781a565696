"""Which camera made a recording, and when. What its name and metadata do not say is left empty."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dronesift.common.errors import DronesiftError

FIELDS = {
    "%Y": r"(?P<year>20\d\d)", "%y": r"(?P<year>\d\d)", "%m": r"(?P<month>\d\d)",
    "%d": r"(?P<day>\d\d)", "%H": r"(?P<hour>\d\d)", "%M": r"(?P<minute>\d\d)",
    "%S": r"(?P<second>\d\d)", "%s": r"(?P<epoch>\d{10})",
    "{camera}": r"(?P<camera>[^/]+)", "*": r"[^/]*",
}  # fmt: skip
MAX_WILDCARDS = 4
PARTS = "year", "month", "day", "hour", "minute", "second"


def _expression(text: str) -> re.Pattern[str]:
    """A regular expression that may hold the fields, for the end of a path."""
    fields = re.sub(r"%[A-Za-z]|\{camera\}", lambda field: FIELDS[field[0]], text)
    return re.compile(rf"(?:^|/){fields}$")


# Each is for a path without its extension. Those with a camera come first.
RECORDERS = [
    _expression(text)
    for text in (
        r"%Y-%m-%d/%H/{camera}/%M\.%S(?P<utc>)",  # Frigate
        r"{camera}/%Y-%m-%d/(?P<channel>\d{3})/dav/\d\d/%H\.%M\.%S-[^/]*",  # Dahua's cards
        r"{camera}_(?:main|sub|extra\d)_%Y%m%d%H%M%S_\d{14}",  # Dahua's exports
        r"(?P<camera>[^/]+_\d\d)_%Y%m%d%H%M%S(?:\d{3})?(?:_\d+)?",  # Hikvision and Reolink
        r"{camera}\.%Y%m%d_%H%M%S(?P<utc>Z)?(?:_\d+)?",  # Blue Iris
        r"{camera}-\d{8}-\d{6}-%s(?:\d{3})?(?:-\d+)?",  # Synology
        r"(?P<camera>\d{20})[-_]%Y%m%d%H%M%S",  # GB/T 28181
        r"{camera}/%Y-%m-%d_%H-%M-%S-\d{6}",  # MediaMTX
        # Any name with a date and a time, year first; or a time in a folder that is a date.
        r"[^/]*?(?<!\d)%Y[-_.]?%m[-_.]?%d[-_.T ]?%H[-_.:h]?%M[-_.:m]?%S(?:\d{3})?(?!\d)"
        r"(?![-_ ]?[AaPp][Mm](?![a-z]))(?:(?P<utc>Z|[-_ ]?UTC)|(?P<offset>\+\d\d:?\d\d))?[^/]*",
        r"%Y[-_/]?%m[-_/]?%d/%H[-_.:]%M[-_.:]%S(?!\d)(?![-_ ]?[AaPp][Mm])[^/]*",
    )
]
NUMBERED_CAMERA = re.compile(r"(?<![a-z])(?:camera|cam|channel|ch)[ _-]?\d{1,3}(?!\d)", re.I)


@dataclass(frozen=True)
class Origin:
    camera: str = ""
    start: datetime | None = None  # without a zone, where only the recorder's own clock is known
    named: bool = False  # whether the start is from its name. Metadata may be of an export

    @property
    def clock_s(self) -> float:
        """For ordering: a time with no zone counts as UTC."""
        return self.start.replace(tzinfo=self.start.tzinfo or UTC).timestamp() if self.start else 0


def time_at(start: datetime | None, seconds: float) -> str:
    """ISO 8601, or empty."""
    if not start:
        return ""
    later = timedelta(seconds=seconds)
    time = (
        (start.astimezone(UTC) + later).astimezone(start.tzinfo) if start.tzinfo else start + later
    )
    return time.isoformat(timespec="milliseconds")


class Origins:
    def __init__(self, pattern: str | None = None, timezone: str | None = None) -> None:
        self._own = _users_pattern(pattern) if pattern else None
        try:
            self._zone = ZoneInfo(timezone) if timezone else None
        except (ZoneInfoNotFoundError, ValueError, OSError) as error:
            raise DronesiftError(
                f"--timezone {timezone!r}: no such zone. Give a name like Europe/Paris or UTC."
            ) from error

    def of_names(self, root: str, files: Sequence[str]) -> list[Origin]:
        """`files` are paths under `root`."""
        paths = [f"{root.rstrip('/')}/{PurePosixPath(file).with_suffix('')}" for file in files]
        if self._own and files and not any(map(self._own.search, paths)):
            raise DronesiftError(
                f"--name-pattern: fits no file, such as {files[0]}. It must match the end of a "
                "path, without the extension."
            )
        origins = []
        for path, file in zip(paths, files, strict=True):
            origin = self._of_path(path)
            numbered = NUMBERED_CAMERA.findall(f"{PurePosixPath(root).name}/{file}")
            origins.append(
                replace(origin, camera=origin.camera or "/".join(dict.fromkeys(numbered)))
            )
        return origins if self._own else _told_apart(origins, files)

    def with_metadata(
        self, origins: Sequence[Origin], created: Sequence[str], files: Sequence[str]
    ) -> list[Origin]:
        """A tool that cuts one video into files gives them all one time, which is true of one."""
        series = [(re.sub(r"\d+", "#", f), o.camera) for f, o in zip(files, origins, strict=True)]
        files_with: dict[tuple[object, str], set[str]] = defaultdict(set)
        for file, each, time in zip(files, series, created, strict=True):
            files_with[each, time].add(file)
        return [
            origin
            if origin.start or len(files_with[each, time]) > 1
            else replace(origin, start=self._created(time))
            for origin, each, time in zip(origins, series, created, strict=True)
        ]

    def _created(self, text: str) -> datetime | None:
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            return None
        if not 2000 < time.year < 2100:  # a clock that was never set
            return None
        return time.astimezone(self._zone) if time.tzinfo else self._local(time)

    def _of_path(self, path: str) -> Origin:
        own_camera = ""  # a user's pattern may say only that
        for pattern in [self._own, *RECORDERS] if self._own else RECORDERS:
            if found := pattern.search(path):
                fields = {key: text for key, text in found.groupdict().items() if text is not None}
                camera = "/".join(fields[key] for key in ("camera", "channel") if key in fields)
                own_camera = camera if pattern is self._own else own_camera
                if start := self._start(fields):
                    return Origin(own_camera or camera, start, named=True)
        return Origin(own_camera)

    def _start(self, fields: Mapping[str, str]) -> datetime | None:
        if "epoch" in fields:
            return datetime.fromtimestamp(int(fields["epoch"]), self._zone or UTC)
        year, month, day, hour, minute, second = (int(fields.get(part, 0)) for part in PARTS)
        try:
            time = datetime(2000 + year % 100, month, day, hour, minute, second)
            zone = UTC if "utc" in fields else _offset(fields.get("offset"))
        except ValueError:
            return None
        return (
            time.replace(tzinfo=zone).astimezone(self._zone or zone) if zone else self._local(time)
        )

    def _local(self, time: datetime) -> datetime:
        """In the hour that repeats as the clocks go back, the name does not say which it is."""
        early, late = (time.replace(tzinfo=self._zone, fold=fold) for fold in (0, 1))
        return early if early.utcoffset() == late.utcoffset() else time


def _offset(text: str | None) -> tzinfo | None:
    return datetime.strptime(text, "%z").tzinfo if text else None


def _users_pattern(pattern: str) -> re.Pattern[str]:
    pieces = re.findall(r"%.?|\{\w*\}|.", pattern.replace("\\", "/"), re.DOTALL)
    fields = [piece for piece in pieces if piece[0] in "%{"]
    times = {field.replace("%y", "%Y") for field in fields} - {"{camera}"}
    if unknown := [field for field in fields if field not in FIELDS]:
        fault = f"{unknown[0]} is not a field"
    elif len(times) + ("{camera}" in fields) < len(fields):
        fault = "a field is there twice (write * for one)"
    elif not fields or (
        times not in (set(), {"%s"}) and times - {"%S"} != {"%Y", "%m", "%d", "%H", "%M"}
    ):
        fault = "it needs {camera}, a date with an hour and a minute, or both"
    elif pieces.count("*") > MAX_WILDCARDS:
        fault = f"it has over {MAX_WILDCARDS} of *"
    else:
        return re.compile("(?:^|/)" + "".join(FIELDS.get(p, re.escape(p)) for p in pieces) + "$")
    raise DronesiftError(
        f"--name-pattern {pattern!r}: {fault}. Write it like '{{camera}}/%d.%m.%Y/%H%M%S*'."
    )


def _told_apart(origins: list[Origin], files: Sequence[str]) -> list[Origin]:
    """Two recorders may each have a ch01. Folders that are not dates say which is which."""
    sites = [
        [part for part in PurePosixPath(file).parts[:-1] if re.search(r"[^\W\d_]", part)]
        for file in files
    ]
    sites_of = defaultdict(set)
    for origin, site in zip(origins, sites, strict=True):
        sites_of[origin.camera].add(tuple(site))
    return [
        replace(origin, camera="/".join(dict.fromkeys([*site, *origin.camera.split("/")])))
        if origin.camera and len(sites_of[origin.camera]) > 1
        else origin
        for origin, site in zip(origins, sites, strict=True)
    ]
