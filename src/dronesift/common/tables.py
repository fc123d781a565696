"""CSV as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from dronesift.common.errors import DronesiftError

SEPARATORS = ",;\t|"
MAX_TITLE_ROWS = 20
# A spreadsheet runs a cell that starts like this. A leading quote keeps it text; reading drops it.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


def decode(path: Path, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DronesiftError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from error


def find_header(text: str, required: Sequence[str]) -> tuple[int, str] | None:
    """How many lines stand above the one that names the required columns, and its separator."""
    for above, line in enumerate(islice(io.StringIO(text, newline=None), MAX_TITLE_ROWS)):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            if set(required) <= {cell.strip(' \n"').lower() for cell in line.split(separator)}:
                return above, separator
    return None


def read_table(path: Path, content: bytes, required: Sequence[str]) -> pd.DataFrame:
    """Stripped text cells under lower-case column names, indexed by line number."""
    text = decode(path, content)
    if not (found := find_header(text, required)):
        raise DronesiftError(
            f"{path}: no header row. Start it with a line that has: {','.join(required)}"
        )
    above, separator = found
    lines = islice(io.StringIO(text, newline=None), above, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=True)
    rows = {}
    try:
        names = [name.strip().lower() for name in next(reader)]
        for cells in reader:
            cells = [_unguarded(cell.strip()) for cell in cells]
            if any(cells[len(names) :]):
                raise csv.Error(f"{len(cells)} cells under {len(names)} columns")
            if any(cells):
                rows[above + reader.line_num] = (cells + [""] * len(names))[: len(names)]
    except csv.Error as error:
        raise DronesiftError(
            f"{path}, line {above + reader.line_num}: {error}. Quote each cell that holds "
            f"{separator!r}."
        ) from error
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise DronesiftError(
            f"{path}, line {above + 1}: two columns are named {twice[0]!r}. Rename one."
        )
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=str)
    return table.drop(columns="", errors="ignore")


def csv_text(table: pd.DataFrame) -> str:
    guarded = table.map(
        lambda cell: f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
    )
    return str(guarded.to_csv(index=False, lineterminator="\n"))


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def flag(cell: str) -> bool:
    if cell.lower() in ("1", "1.0", "true", "yes", "y", "x"):
        return True
    if cell.lower() in ("", "0", "0.0", "false", "no", "n"):
        return False
    raise ValueError(f"{cell!r} is neither true nor false")
