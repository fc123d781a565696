"""`verdicts.csv`. People may edit it too, so a change rewrites its own rows and no other byte."""

import codecs
import csv
import io
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from dronesift.classes import NOTHING, UNKNOWN
from dronesift.common.errors import DronesiftError
from dronesift.common.files import stamp_of, write_bytes
from dronesift.common.tables import decode, find_header, guarded, read_rows, text_lines

COLUMNS = ["id", "label", "note", "file", "start_s", "x", "y"]  # the last four are for people
REQUIRED = COLUMNS[:2]
MAX_BYTES = 64 << 20


class Verdict(NamedTuple):
    label: str = ""  # empty for none
    note: str = ""


class Change(NamedTuple):
    verdict: Verdict
    was: str  # the label that whoever asks has seen
    context: Mapping[str, object]  # cells for a new row


class Conflict(DronesiftError):
    """Somebody else has judged it meanwhile."""


@dataclass
class _Row:
    text: str
    line: int
    cells: dict[str, str]


class Verdicts:
    def __init__(self, path: Path, lock: Path) -> None:
        self.path, self._lock = path, lock
        self._stamp: object = "unread"
        self._head = ""  # up to the end of the header row

    def read(self, classes: Collection[str] | None = None) -> dict[str, Verdict]:
        """By event id. With `classes`, every label must be one of them or have a meaning."""
        self._refresh()
        if classes is None:
            return dict(self._verdicts)
        known = {name.lower(): name for name in (*classes, UNKNOWN, NOTHING)} | {"": ""}
        for name, verdict in self._verdicts.items():
            if verdict.label not in known:
                raise DronesiftError(
                    f"{self.path}, line {self._by_id[name][0].line}: {verdict.label!r} is not a "
                    f"label here. Write one of {', '.join(filter(None, known.values()))}."
                )
        return {name: Verdict(known[label], note) for name, (label, note) in self._verdicts.items()}

    def labels(self) -> dict[str, str]:
        return {name: verdict.label for name, verdict in self.read().items() if verdict.label}

    def change(self, changes: Mapping[str, Change]) -> None:
        """All of them or none. They are on the disk when it returns."""
        with FileLock(self._lock):
            self._refresh()
            for name, change in changes.items():
                if (label := self._verdicts.get(name, Verdict()).label) != change.was.lower():
                    raise Conflict(f"{name} is now {label or 'unjudged'}, so nothing was changed.")
            self._stamp = "unread"  # until what is in memory is on the disk too
            for name, change in changes.items():
                self._apply(name, change)
            text = "".join([self._head, *(row.text for row in self._rows), self._tail])
            write_bytes(self.path, self._mark + text.encode())
            self._stamp = stamp_of(self.path)

    def _apply(self, name: str, change: Change) -> None:
        label, note = verdict = change.verdict
        if note and "note" not in self._columns:
            self._columns.append("note")
            self._head = self._head.rstrip("\r\n") + f"{self._separator}note{self._line_end}"
        if name not in self._by_id:
            context = {key: str(cell) for key, cell in change.context.items()}
            self._by_id[name] = [_Row("", len(self._rows) + 2, context | {"id": name})]
            self._rows += self._by_id[name]
        for row in self._by_id[name]:
            row.cells |= {"label": label, "note": note}
            own = [cell for key, cell in row.cells.items() if cell and key not in COLUMNS]
            row.text = self._line(row.cells) if label or note or own else ""
        self._verdicts[name] = verdict._replace(label=label.lower())

    def _line(self, cells: Mapping[str, str]) -> str:
        writer = csv.writer(text := io.StringIO(), delimiter=self._separator)
        writer.writerow([guarded(cells.get(column, "")) for column in self._columns])
        return text.getvalue().removesuffix("\r\n") + self._line_end

    def _refresh(self) -> None:
        if (stamp := stamp_of(self.path)) == self._stamp:
            return
        if stamp and stamp[0] > MAX_BYTES:
            raise DronesiftError(f"{self.path}: over 64 MiB. Split the archive between folders.")
        content = self.path.read_bytes() if stamp else b""
        self._mark = codecs.BOM_UTF8 * content.startswith(codecs.BOM_UTF8)
        text = decode(self.path, content)
        self._parse(text if text.strip() else ",".join(COLUMNS) + "\n")
        self._stamp = stamp

    def _parse(self, text: str) -> None:
        rows = list(read_rows(self.path, text, REQUIRED))
        above, self._separator = find_header(text, REQUIRED) or (0, ",")
        lines = list(text_lines(text))
        self._line_end = lines[above].removeprefix(lines[above].rstrip("\r\n")) or "\n"
        lines[-1] += self._line_end * (not lines[-1].endswith(("\r", "\n")))
        header = next(csv.reader([lines[above]], delimiter=self._separator))
        self._columns = [name.strip(' "').lower() for name in header]
        self._head, done = "".join(lines[: above + 1]), above + 1
        self._rows: list[_Row] = []
        self._by_id: dict[str, list[_Row]] = {}
        self._verdicts: dict[str, Verdict] = {}
        for line, cells in rows:
            self._rows.append(row := _Row("".join(lines[done:line]), line, cells))
            done, name = line, cells["id"].lower()
            verdict = Verdict(cells["label"].lower(), cells.get("note", ""))
            if not name and verdict.label:
                raise DronesiftError(f"{self.path}, line {line}: no id. Copy it from events.csv.")
            if self._verdicts.setdefault(name, verdict).label != verdict.label:
                raise DronesiftError(
                    f"{self.path}, line {line}: {name} has another label on line "
                    f"{self._by_id[name][0].line}. Delete one."
                )
            self._by_id.setdefault(name, []).append(row)
        self._tail = "".join(lines[done:])
