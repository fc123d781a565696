"""CSV as people and spreadsheets save it."""

import csv
import re
from collections.abc import Iterator, Sequence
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


def text_lines(text: str) -> Iterator[str]:
    """With their ends, whichever they are, and without a second copy of the text."""
    return (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text))


def find_header(text: str, required: Sequence[str]) -> tuple[int, str] | None:
    """How many lines stand above the one that names the required columns, and its separator."""
    for above, line in enumerate(islice(text_lines(text), MAX_TITLE_ROWS)):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            if set(required) <= {cell.strip(' \r\n"').lower() for cell in line.split(separator)}:
                return above, separator
    return None


def read_rows(
    path: Path, text: str, required: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number, and its stripped cells under lower-case column names."""
    if not (found := find_header(text, required)):
        raise DronesiftError(
            f"{path}: no header row has all of {','.join(required)}. Add one, or rename columns."
        )
    above, separator = found
    lines = islice(text_lines(text), above, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=True)
    try:
        names = [name.strip().lower() for name in next(reader)]
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise DronesiftError(
                f"{path}, line {above + 1}: two columns are named {twice[0]!r}. Rename one."
            )
        blank = dict.fromkeys(names, "")
        for cells in reader:
            cells = [_unguarded(cell.strip()) for cell in cells]
            if any(cells[len(names) :]):
                raise csv.Error(f"{len(cells)} cells under {len(names)} columns")
            if any(cells):
                yield above + reader.line_num, blank | dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise DronesiftError(
            f"{path}, line {above + reader.line_num}: {error}. Quote each cell that holds "
            f"{separator!r}."
        ) from error


def read_table(path: Path, content: bytes, required: Sequence[str]) -> pd.DataFrame:
    """`read_rows`, indexed by line number."""
    rows = dict(read_rows(path, decode(path, content), required))
    table = pd.DataFrame(list(rows.values()), list(rows), None if rows else required, dtype=str)
    return table.drop(columns="", errors="ignore")


def csv_text(table: pd.DataFrame) -> str:
    cells = table.map(lambda cell: guarded(cell) if isinstance(cell, str) else cell)
    # A cell is quoted only for the line ends in use, so both are used, and one is taken out again.
    text = cells.to_csv(index=False, lineterminator="\r\n")
    return re.sub(r'("[^"]*")|\r(\n)', r"\1\2", text)


def guarded(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def flag(cell: str) -> bool:
    if cell.lower() in ("1", "1.0", "true", "yes", "y", "x"):
        return True
    if cell.lower() in ("", "0", "0.0", "false", "no", "n"):
        return False
    raise ValueError(f"{cell!r} is neither true nor false")
