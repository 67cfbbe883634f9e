"""Times each feature through each interface, beside its peers, and prints Markdown tables.

Each module has `tables(options)`, which yields titles and rows, the header first.
"""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks import markdown

MODULES = ["rules", "memory", "engines", "parts", "growth", "startup", "sweeps", "reports"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True, help="holds MNIST and FashionMNIST")
    parser.add_argument("--only", nargs="+", choices=MODULES, default=MODULES, metavar="MODULE")
    parser.add_argument("--full", action="store_true", help="run whole profiles, not a few rounds")
    options = parser.parse_args()
    options.data_dir = options.data_dir.resolve()
    for name in options.only:
        for title, rows in import_module(f"benchmarks.speed.{name}").tables(options):
            print(f"### {title}\n\n{markdown.table(rows)}", flush=True)


if __name__ == "__main__":
    main()
