"""The `setup` service: fills /federation with one folder for each container to mount.

It runs as root, so that everything can belong to the checkout's owner and yet be readable by
the containers' group.
"""

import hashlib
import itertools
import os
import shutil
import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

import tomli_w

from deploy.keys import Authority, site_key
from deploy.settings import run_settings
from run_config import RunConfig, SettingsError

CHECKOUT, FEDERATION = Path("/checkout"), Path("/federation")
SERVER, RESULTS = FEDERATION / "server", FEDERATION / "results"
FLOWER = 49999  # the image's user and group


def main() -> None:
    os.umask(0o027)
    (FEDERATION / "data").mkdir(exist_ok=True)  # else Docker makes this mount point, as root's
    try:
        settings = run_settings(os.environ)
        sites = [f"site-{number}" for number in range(int(settings["clients"]))]
        write_keys(sites, os.environ["SERVER_NAME"])
        copy_app(SERVER / "app")
        out = results_folder(settings)
        lend(out)
        write_run_config(settings, out)
    except SettingsError as error:
        sys.exit(str(error))
    finally:
        share()


def write_keys(sites: Sequence[str], server_name: str) -> None:
    for name in ("authority", "server", *sites):
        (FEDERATION / name).mkdir(exist_ok=True)
    authority = Authority(FEDERATION / "authority")
    for name in ("server", *sites):
        (FEDERATION / name / "ca.crt").write_bytes(authority.certificate)
    certificate = authority.certify(SERVER / "server.key", [server_name, "127.0.0.1"])
    (SERVER / "server.crt").write_bytes(certificate)
    for site in sites:
        (SERVER / f"{site}.pub").write_bytes(site_key(FEDERATION / site / "key"))


def copy_app(target: Path) -> None:
    """The server gets the app's files alone: the checkout also holds every site's key."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    patterns = [
        "pyproject.toml",
        "deploy/server.py",
        "fedsieve/**/*.py",  # with the next two, for `fedsieve report`
        "simulation/**/*.py",
        "simulation/report/formats/page.*",
        *project["tool"]["flwr"]["app"]["fab-include"],
    ]
    shutil.rmtree(target, ignore_errors=True)
    for pattern in patterns:
        for source in CHECKOUT.glob(pattern.lstrip("/")):
            copy = target / source.relative_to(CHECKOUT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)


def write_run_config(settings: Mapping[str, str], out: Path) -> None:
    (SERVER / "overrides.toml").touch()
    paths = {
        "out": f"/results/{out.name}",
        "overrides": "/server/overrides.toml",
        "sites": "/tmp/sites.toml",
    }
    (SERVER / "run.toml").write_text(tomli_w.dumps({"resume": True, **settings, **paths}))


def results_folder(settings: Mapping[str, str]) -> Path:
    """The same settings lead back to their unfinished run, and never to a finished one."""
    config = RunConfig.of(settings)
    label = quote(f"{config.defense}-{config.attack}", safe="+")
    digest = hashlib.sha256(repr(sorted(settings.items())).encode()).hexdigest()[:6]
    folders = (RESULTS / f"{label}-{digest}-{attempt}" for attempt in itertools.count(1))
    return next(folder for folder in folders if not (folder / "summary.json").exists())


def lend(out: Path) -> None:
    """Let the server write here. The `hand-over` service gives the files back."""
    out.mkdir(parents=True, exist_ok=True)
    out.chmod(0o770)
    for path in out.rglob("*"):
        os.lchown(path, FLOWER, FLOWER)


def share() -> None:
    """Give the checkout's owner what we or Docker made, and touch nothing else in the folder."""
    owner = CHECKOUT.stat().st_uid
    folders = ("authority", "data", "results", "server", "site-*")
    contents = ("authority/*", "results/*", "server/**/*", "site-*/*")
    os.lchown(FEDERATION, owner, FLOWER)
    for pattern in (*folders, *contents):
        for path in FEDERATION.glob(pattern):
            os.lchown(path, owner, FLOWER)


if __name__ == "__main__":
    main()
