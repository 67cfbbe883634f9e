"""Finds the files of the user's own code by reading it, without running it."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

_LIBRARIES = [
    Path(each).resolve()
    for each in (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
]
_ROOT = Path(__file__).resolve().parents[2]
_OURS = [
    _ROOT / name
    for name in (
        *("attacks", "client_app", "fedsieve", "run_config"),
        *("server_app", "simulation", "strategies", "workloads"),
    )
]


def source_files(reference: str) -> list[Path]:
    """The file behind pkg.mod:name or file.py:name, and the user's modules that it imports."""
    place = reference.rpartition(":")[0]
    is_file = place.endswith(".py")
    beside = [Path(place).parent] if is_file else []
    # A package that supplies a method counts as the user's, even when it is installed.
    package = None if is_file else place.partition(".")[0]
    found = [Path(place)] if is_file else list(_absolute(place, beside, package))
    for file in found:  # which grows
        for level, module in _imports(file):
            files = (
                _along(file.parents[min(level, len(file.parents)) - 1], module)
                if level
                else _absolute(module, beside, package)
            )
            found.extend(each for each in files if each not in found)
    return found


def _imports(file: Path) -> Iterator[tuple[int, str]]:
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError, ValueError:
        return  # the import itself will say so, if it is ever reached
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, each.name) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            yield from ((node.level, prefix + each.name) for each in node.names)


def _absolute(module: str, beside: list[Path], package: str | None) -> Iterator[Path]:
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names or top == "__main__":
        return
    for root in (*beside, *_installed(top), Path.cwd()):
        if files := list(_along(root, module)):
            foreign = _OURS if top == package else _OURS + _LIBRARIES
            yield from (each for each in files if not any(map(each.is_relative_to, foreign)))
            return


def _installed(top: str) -> list[Path]:
    """The folders from which Python would import this name."""
    try:
        spec = find_spec(top)
    except ValueError:  # a module that was made in memory
        return []
    if spec is None or not (spec.submodule_search_locations or spec.origin):
        return []
    return [Path(each).parent for each in spec.submodule_search_locations or [str(spec.origin)]]


def _along(root: Path, module: str) -> Iterator[Path]:
    """The files that importing a.b.c from this folder runs."""
    for part in module.split("."):
        root = root / part
        yield from (
            each.resolve() for each in (root / "__init__.py", Path(f"{root}.py")) if each.is_file()
        )
