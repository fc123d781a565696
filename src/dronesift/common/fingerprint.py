"""Which code a result depends on: the file that makes it, and all that the file imports.

Shards, checkpoints, scan results and DVC stages are all keyed this way, so an edit redoes the work
that it can change and no other.
"""

import ast
import hashlib
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

from dronesift.common.files import digest

PACKAGE = Path(__file__).parents[1]


def code_digest(*roots: str | Path, families: Collection[str] = ()) -> str:
    """`roots` are modules' names, or scripts. `families` are the model families in use."""
    return _digest(dependencies(*roots, families=families))


def dependencies(*roots: str | Path, families: Collection[str] = ()) -> set[Path]:
    waiting = [root if isinstance(root, Path) else _file_of(root) for root in roots]
    found: set[Path] = set()
    while waiting:
        if (file := waiting.pop()) and file not in found:
            found.add(file)
            modules, parts = _imports(file)
            modules = [*modules, *(f"{family}.{part}" for family in families for part in parts)]
            # `project` only hands over the params, and checks those of every other stage too.
            waiting += [_file_of(m) for m in modules if not m.startswith("dronesift.project")]
    packages = [file.parent for file in found if file.name == "__init__.py"]
    return found | {data for package in packages for data in _data_files(package)}


@cache
def package_digest() -> str:
    # Not project/template, which only a wheel has: a checkout of the same code gets the same one.
    packages = [file.parent for file in PACKAGE.rglob("__init__.py")]
    return _digest(file for p in packages for file in (*p.glob("*.py"), *_data_files(p)))


def _digest(files: Iterable[Path]) -> str:
    """Whatever line ends git gave them, and wherever they are installed."""
    contents = (file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    return digest(*sorted(hashlib.sha256(content).hexdigest() for content in contents))


def _data_files(package: Path) -> list[Path]:
    kinds = ".html", ".js", ".css", ".safetensors"
    return [file for file in package.iterdir() if file.suffix in kinds]


def _file_of(module: str) -> Path | None:
    top, *rest = module.split(".")
    place = PACKAGE.joinpath(*rest)
    candidates = (place / "__init__.py", place.with_suffix(".py")) if top == PACKAGE.name else ()
    return next(filter(Path.is_file, candidates), None)


@cache
def _imports(file: Path) -> tuple[list[str], list[str]]:
    """Modules by name, and those that it loads from a model's family with `part("name")`."""
    modules, parts, source = [], [], file.read_bytes()
    # Most files are only walked as far as their statements, which is several times as quick.
    for node in _nodes_that_run(ast.parse(source), expressions=b".part(" in source):
        match node:
            case ast.Import(names):
                modules += [alias.name for alias in names]
            case ast.ImportFrom(str(module), names):
                named = (f"{module}.{alias.name}" for alias in names)
                modules += [name if _file_of(name) else module for name in named]
            case ast.Call(ast.Attribute(attr="part"), [ast.Constant(str(name))]):
                parts.append(name)
    return modules, parts


def _nodes_that_run(node: ast.AST, expressions: bool) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.If(ast.Name("TYPE_CHECKING")):
                pass
            case _ if expressions or not isinstance(child, ast.expr):
                yield child
                yield from _nodes_that_run(child, expressions)
