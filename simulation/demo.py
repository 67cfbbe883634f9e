"""One attack on the embedded data, undefended and defended."""

from rich.console import Console
from rich.table import Table

from run_config import RunConfig
from server_app.console import LABELS, log_to_console
from simulation.report.public import report
from simulation.runner import run

_SETTINGS = {"attack": "scaling", "attack-strength": 3, "clients": 20, "rounds": 40}


def demo() -> None:
    log_to_console(progress=False)
    console = Console(highlight=False, markup=False)
    console.print("20 clients learn to read digits, while 6 of them plant a backdoor.")
    table, folders = Table("defense", *LABELS.values()), {}
    for defense, label in (("fedavg", "none"), ("sieve", "sieve"), ("oracle", "oracle")):
        experiment = run(RunConfig.of({**_SETTINGS, "defense": defense, "name": "Demo"}))
        folders[defense] = experiment.folder.path
        console.print(f"{defense}: results in {experiment.folder.path}", soft_wrap=True)
        rates = (experiment.summary[key] for key in LABELS)
        table.add_row(label, *("-" if rate is None else f"{rate:.1%}" for rate in rates))
    console.print(table)
    console.print("Attack success is the share of marked test images that the model calls a 0.")
    console.print("The oracle is told who attacks; Sieve has to find out, with no data.")
    first = folders["fedavg"]
    page = report(*folders.values(), out=first.with_name(first.name.replace("fedavg", "demo", 1)))
    console.print(f"Report: {page}", soft_wrap=True)
