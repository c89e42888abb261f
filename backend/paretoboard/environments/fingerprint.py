"""A hash of a plugin's source code, which detects that stored values came from an earlier version of it."""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

INSTALL_DIRECTORIES = {"site-packages", "dist-packages"}


def compute_fingerprint(source_files: Iterable[str]) -> str:
    """Hashes these files and the user's own modules that they import, transitively, as they are on disk now.

    Imports are read from the syntax tree, so those inside functions count, and no code runs. Paths are not hashed:
    the same code has the same fingerprint on every worker.
    """
    pending = [Path(file).resolve() for file in source_files]
    digests: dict[Path, bytes] = {}
    while pending:
        if (path := pending.pop()) not in digests:
            source = path.read_bytes() if path.is_file() else b""
            digests[path] = hashlib.sha256(source).digest()
            with suppress(SyntaxError, ValueError):  # loading the plugin reports these; its bytes are hashed anyway
                pending += _find_imported_files(path, ast.parse(source))
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()[:16]


def is_installed(path: Path) -> bool:
    return not INSTALL_DIRECTORIES.isdisjoint(path.parts)


def _find_imported_files(importer: Path, tree: ast.Module) -> Iterator[Path]:
    """Of installed libraries, only the importer's own package counts."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _resolve_absolute_import(importer, alias.name.split("."))
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                parts = [*filter(None, (node.module or "").split(".")), alias.name]
                if node.level:
                    yield from _list_module_files(importer.parents[min(node.level, len(importer.parents)) - 1], parts)
                else:
                    yield from _resolve_absolute_import(importer, parts)


def _resolve_absolute_import(importer: Path, parts: list[str]) -> Iterator[Path]:
    if parts[0] in sys.stdlib_module_names or parts[0] == "paretoboard":
        return
    spec = PathFinder.find_spec(parts[0])
    for location in (spec.submodule_search_locations or [spec.origin or ""]) if spec else ():
        top_level = Path(location).resolve()
        if not is_installed(top_level) or importer.is_relative_to(top_level):
            yield from _list_module_files(top_level.parent, parts)


def _list_module_files(directory: Path, parts: list[str]) -> Iterator[Path]:
    """The files that importing the dotted name `parts` from `directory` runs."""
    for part in parts:
        directory = directory / part
        yield from filter(Path.is_file, (directory / "__init__.py", directory.with_suffix(".py")))
