"""`clips.csv`: what a team says about its clips."""

from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from dronesift.common.errors import DronesiftError, warn
from dronesift.common.tables import flag, read_table
from dronesift.dataset.discovery import SPLIT_NAMES, clip_name

CATALOGUE = "clips.csv"


def read_catalogue(root: Path, clips: list[str]) -> pd.DataFrame:
    """A row for each of `clips`: `clip`, `split`, `drone_free`, and the file's other columns."""
    path = next((p for p in sorted(root.iterdir()) if p.name.lower() == CATALOGUE), None)
    table = (
        read_table(path, path.read_bytes(), ["clip"])
        if path
        else pd.DataFrame({"clip": []}, dtype=str)
    )
    table.columns = table.columns.str.replace(r"[ -]", "_", regex=True)
    for column in table.columns.difference(["split", "drone_free"]):
        if meant := get_close_matches(column, ["split", "drone_free"], cutoff=0.8):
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
            }
        except ValueError as error:
            raise DronesiftError(f"{path}, line {line}: {error}. Correct the line.") from error
    blank = dict.fromkeys([*table.columns, "split"], "") | {"drone_free": False}
    return pd.DataFrame([rows.get(clip, blank) | {"clip": clip} for clip in clips])
