"""A hash of the user's own code and files, by which a function's cached answers expire."""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from dualjudge.errors import InputError
from dualjudge.text import digest

_MAX_FILES = 5_000


def source_hash(modules: Iterable[Path], depends_on: Sequence[Path]) -> str:
    """Of these modules, the user's modules that they import, and the files of `depends_on`.

    It leaves out where the files are, so that another checkout uses the same cache.
    """
    files = _with_imports(modules) | set(_files_of(depends_on))
    return digest(sorted((file.name, _content_hash(file)) for file in files))[:16]


def _with_imports(modules: Iterable[Path]) -> set[Path]:
    """The source is read, since `sys.modules` lacks what a function imports only when called."""
    standard = Path(ast.__file__).parent
    folders = (Path(entry).resolve() for entry in sys.path if "-packages" not in entry)
    roots = [folder for folder in folders if not folder.is_relative_to(standard)]
    found, waiting = set[Path](), [module.resolve() for module in modules]
    while waiting:
        if (module := waiting.pop()) not in found and module.is_file():
            found.add(module)
            waiting += _imported_by(module, roots)
    return found


def _imported_by(module: Path, roots: Sequence[Path]) -> Iterator[Path]:
    """Each place where a module that it imports could be."""
    packages = list(takewhile(lambda folder: (folder / "__init__.py").is_file(), module.parents))
    with suppress(SyntaxError, ValueError):  # A compiled module has no source.
        for node in ast.walk(ast.parse(module.read_bytes())):
            if isinstance(node, ast.Import):
                names, folders = [alias.name for alias in node.names], roots
            elif isinstance(node, ast.ImportFrom):
                names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
                folders = module.parents[node.level - 1 : node.level] if node.level else roots
            else:
                continue
            for name in names:
                yield from _places(name, folders)
                if packages and name.partition(".")[0] == packages[-1].name:  # Even if installed.
                    yield from _places(name, [packages[-1].parent])


def _places(name: str, folders: Sequence[Path]) -> Iterator[Path]:
    for path in folders:
        yield path / "__init__.py"  # `from . import name` may take the name from it.
        for part in filter(None, name.split(".")):
            path /= part
            yield from (path.with_name(f"{part}.py"), path / "__init__.py")


def _files_of(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.exists():
            raise InputError(f"depends_on: there is no file or folder {path}.")
        inside = path.rglob("*") if path.is_dir() else [path]
        files = (file for file in inside if file.is_file() and file.suffix != ".pyc")
        for count, file in enumerate(files, start=1):
            if count > _MAX_FILES:
                raise InputError(f"depends_on: {path} has over {_MAX_FILES:,} files. Name fewer.")
            yield file.resolve()


def _content_hash(file: Path) -> str:
    content = hashlib.sha256()
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            content.update(block)
    return content.hexdigest()
