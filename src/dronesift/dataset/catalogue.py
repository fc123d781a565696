"""`clips.csv`: what a team says about its clips."""

from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from dronesift.common.errors import DronesiftError, warn
from dronesift.common.tables import flag, read_table
from dronesift.dataset.discovery import SPLIT_NAMES, clip_name

CATALOGUE = "clips.csv"
OWN_COLUMNS = ["split", "drone_free", "train_weight"]
MAX_WEIGHT = 1000


def read_catalogue(root: Path, clips: list[str]) -> pd.DataFrame:
    """A row for each of `clips`: `clip`, `OWN_COLUMNS`, and the file's other columns."""
    path = next((p for p in sorted(root.iterdir()) if p.name.lower() == CATALOGUE), None)
    table = (
        read_table(path, path.read_bytes(), ["clip"])
        if path
        else pd.DataFrame({"clip": []}, dtype=str)
    )
    table.columns = table.columns.str.replace(r"[ -]", "_", regex=True)
    for column in table.columns.difference(OWN_COLUMNS):
        if meant := get_close_matches(column, OWN_COLUMNS, cutoff=0.8):
            raise DronesiftError(
                f"{path}: column {column!r} looks like a misspelt {meant[0]!r}. Rename it."
            )

    known = {clip.lower(): clip for clip in clips} | {clip: clip for clip in clips}
    rows: dict[str, dict[str, str | bool]] = {}
    for line, row in zip(table.index, table.to_dict("records"), strict=True):
        name = clip_name(Path(row["clip"].replace("\\", "/")))
        clip = next(
            (known[n] for n in (name, name.lower(), name.lower().rpartition(".")[0]) if n in known),
            None,
        )
        if clip is None:
            warn(f"{path}, line {line}: there is no clip {name!r}")
            continue
        try:
            if clip in rows:
                raise ValueError(f"{clip} is listed twice")
            if (split := row.get("split", "").lower()) not in SPLIT_NAMES:
                raise ValueError(f"split {split!r} is not train, val or test")
            rows[clip] = row | {
                "split": SPLIT_NAMES[split],
                "drone_free": flag(row.get("drone_free", "")),
                "train_weight": _weight(row.get("train_weight", "")),
            }
        except ValueError as error:
            raise DronesiftError(f"{path}, line {line}: {error}. Correct the line.") from error
    blank = dict.fromkeys([*table.columns, "split"], "") | {
        "drone_free": False,
        "train_weight": 1.0,
    }
    return pd.DataFrame([rows.get(clip, blank) | {"clip": clip} for clip in clips])


def _weight(cell: str) -> float:
    weight = pd.to_numeric(cell.replace(",", ".") or 1, errors="coerce")
    if not 0 < weight <= MAX_WEIGHT:
        raise ValueError(f"train_weight {cell!r} is not a number over 0 and up to {MAX_WEIGHT}")
    return float(weight)
