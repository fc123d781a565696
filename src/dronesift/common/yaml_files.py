"""A YAML file as settings, or one message that says where it is wrong."""

from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from dronesift.common.errors import DronesiftError
from dronesift.common.schema import Settings
from dronesift.common.tables import decode

MAX_BYTES = 1 << 20

Kind = TypeVar("Kind", bound=Settings)


def read_settings(path: Path, kind: type[Kind], has_secrets: bool = False) -> Kind:
    """If it `has_secrets`, a message quotes nothing from it."""
    if path.stat().st_size > MAX_BYTES:
        raise DronesiftError(f"{path}: over 1 MiB, which no file of settings is. Restore it.")
    try:
        # YAML 1.2, as DVC reads it: 1e-3 is a number.
        return kind.model_validate(
            YAML(typ="safe", pure=True).load(decode(path, path.read_bytes()))
        )
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f"see line {mark.line + 1}" if mark else "it is nested too deeply, or is not text"
        detail = line if has_secrets else " ".join(str(error).split())
        raise DronesiftError(f"{path}: not valid YAML: {detail}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        place, message = problem["loc"], problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "unknown_key":
            place += (problem["ctx"]["key"],)
        elif isinstance(problem["input"], str | int | float) and not has_secrets:
            message += f", not {problem['input']!r}"
        where = ".".join(str(key) for key in place if not (has_secrets and "/" in str(key)))
        raise DronesiftError(f"{path}: {where + ': ' if where else ''}{message}") from None
