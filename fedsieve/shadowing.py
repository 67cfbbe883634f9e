"""Our packages have common names, and a user's module of the same name can hide one."""

from importlib.util import find_spec
from pathlib import Path


def require_own(*packages: str) -> None:
    root = Path(__file__).resolve().parent.parent
    for package in packages:
        spec = find_spec(package)
        if spec is None:
            continue
        found = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
        # Any copy of ours will do: `flwr run` puts the app's before the installed one.
        home = Path(found).resolve().parent
        if home.name != package or not (home.parent / "fedsieve" / "shadowing.py").exists():
            raise ImportError(
                f"{found} shadows fedsieve's own package {package!r}, in {root}. "
                "Rename it, or move it into a package of yours."
            )
