"""Prints the tables of docs/sieve.md. Finished runs are reused."""

import argparse
import sys
from pathlib import Path

from benchmarks import markdown
from benchmarks.sieve.harm import Bench
from benchmarks.sieve.plan import PROFILES
from benchmarks.sieve.tables import ablation, attacks, rivals, skews
from benchmarks.sieve.targets import targets
from run_config import RunError, SettingsError

TABLES = {each.__name__: each for each in (targets, attacks, skews, rivals, ablation)}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.sieve", description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True, help="holds the data sets")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--profiles", nargs="+", choices=PROFILES, default=list(PROFILES))
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", type=int, nargs="+", help="in place of each profile's own")
    parser.add_argument(
        "--full", action="store_true", help="three seeds, and the rivals under every contest"
    )
    options = parser.parse_args()
    benches = {}
    for name in options.profiles:
        profile = PROFILES[name].in_full() if options.full else PROFILES[name]
        profile = profile._replace(seeds=tuple(options.seeds or profile.seeds))
        benches[name] = Bench(profile, options.data_dir, options.out, options.device)
    try:
        for name in options.tables:
            print(f"### {name}\n\n{markdown.table(TABLES[name](benches))}", flush=True)
    except (RunError, SettingsError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
