"""Imports a function that a user's file names, and hashes the code that it depends on."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from itertools import takewhile
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from dualjudge.errors import InputError
from dualjudge.output import expect_user_code
from dualjudge.text import digest

_MAX_FILES = 5_000


def imported(name: str, folder: Path) -> Any:
    """Looks beside the file that names the function, and in the working folder."""
    places = list(dict.fromkeys([str(folder.resolve()), str(Path.cwd())]))
    sys.path[:] = [*places, *(place for place in sys.path if place not in places)]
    expect_user_code()
    try:
        function = resolve_name(name)
    except (Exception, SystemExit) as error:  # Importing runs the user's code.
        raise InputError(
            f"can't import {name} ({type(error).__name__}: {error}). Write module:function, for a "
            "module beside this file, in the working folder or on PYTHONPATH."
        ) from None
    package = name.partition(":")[0].partition(".")[0]
    meant = getattr(PathFinder.find_spec(package, places), "origin", None)
    loaded = getattr(sys.modules[package], "__file__", None)
    if meant and not (loaded and Path(loaded).resolve() == Path(meant).resolve()):
        raise InputError(
            f"{meant} can't be imported, since {loaded or 'a built-in module'} already has the "
            f"name {package}. Rename it, or save each version's answers and compare the files."
        )
    return function


def module_files(name: str, function: object) -> list[Path]:
    """Of the module that was named, and of the one that defines the function."""
    modules = sys.modules.get(name.partition(":")[0]), inspect.getmodule(function)
    return [Path(file) for module in modules if (file := getattr(module, "__file__", None))]


def code_hash(definitions: Iterable[Any]) -> str:
    """Of the modules behind those classes or functions that are the user's. Empty with none."""
    own = [each for each in definitions if each.__module__.partition(".")[0] != __package__]
    return source_hash((f for each in own for f in module_files("", each)), ()) if own else ""


def source_hash(modules: Iterable[Path], depends_on: Sequence[Path]) -> str:
    """Of these modules, the user's modules that they import, and the files of `depends_on`.

    It leaves out where the files are, so that another checkout uses the same cache.
    """
    files = {(file.name, file) for file in _with_imports(modules)} | set(_files_of(depends_on))
    return digest(sorted((name, _content_hash(file)) for name, file in files))[:16]


def _with_imports(modules: Iterable[Path]) -> set[Path]:
    """The source is read, since `sys.modules` lacks what a function imports only when called."""
    standard = Path(ast.__file__).parent
    folders = (Path(entry).resolve() for entry in sys.path if "-packages" not in entry)
    roots = [folder for folder in folders if not folder.is_relative_to(standard)]
    found, waiting = set[Path](), [module.resolve() for module in modules]
    while waiting:
        if (module := waiting.pop()) not in found and module.is_file():
            found.add(module)
            waiting += set(_imported_by(module, roots))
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
                if name.partition(".")[0] == __package__:
                    continue  # DualJudge is not the user's code, even as a checkout on the path.
                yield from _places(name, folders)
                if packages and name.partition(".")[0] == packages[-1].name:  # Even if installed.
                    yield from _places(name, [packages[-1].parent])


def _places(name: str, folders: Sequence[Path]) -> Iterator[Path]:
    for path in folders:
        yield path / "__init__.py"  # `from . import name` may take the name from it.
        for part in filter(None, name.split(".")):
            yield path / f"{part}.py"
            if not (path := path / part).is_dir():
                break
            yield path / "__init__.py"


def _files_of(paths: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    """Each file, with a name that changes if it is moved within or between these folders."""
    has_folders = sum(path.is_dir() for path in paths) > 1
    for path in paths:
        if not path.exists():
            raise InputError(f"depends_on: there is no file or folder {path}.")
        root = path if path.is_dir() and not has_folders else path.parent
        for count, file in enumerate(_inside(path, ()), start=1):
            if count > _MAX_FILES:
                raise InputError(f"depends_on: {path} has over {_MAX_FILES:,} files. Name fewer.")
            yield file.relative_to(root).as_posix(), file.resolve()


def _inside(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """It follows links, except one that leads back to a folder `above`."""
    if path.is_file() and path.suffix != ".pyc":
        yield path
    elif path.is_dir() and (folder := path.resolve()) not in above:
        for child in path.iterdir():
            yield from _inside(child, (*above, folder))


def _content_hash(file: Path) -> str:
    content = hashlib.sha256()
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            content.update(block)
    return content.hexdigest()
