"""One typed config for the command line, `flwr run` and both apps."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from run_config.errors import SettingsError, explained, lookup, unknown
from run_config.locations import locate, locate_attacks, locate_code, locate_dataset
from run_config.method_options import parse_options
from run_config.profiles import PROFILES
from run_config.settings_file import with_file
from run_config.spreadsheet import count_sites
from run_config.user_code import is_reference

MAX_CLIENTS = 10_000

Options = Annotated[dict[str, Any], BeforeValidator(parse_options), AfterValidator(locate_code)]
Location = Annotated[Path, AfterValidator(locate)]
Named = Annotated[str, AfterValidator(locate_code)]


class RunConfig(BaseModel):
    """The settings of one run. Outside Python, keys are spelled with hyphens."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    name: str | None = None
    """What reports call this run."""
    profile: str | None = None
    """A preset that the other settings override: safefl, gan, silo, safefl-paper or gan-paper."""
    dataset: Annotated[str, AfterValidator(locate_dataset)] = "digits"
    """The data set: a name, a CSV file, an image folder, or your factory, named like a model."""
    data_dir: Location | None = None
    """A folder that already holds the data set. Without it, the data set is downloaded."""
    label_column: str | None = None
    """For a CSV file, the column to predict."""
    site_column: str | None = None
    """For a CSV file, the column that gives each row's site. The sites become the clients."""
    group_column: str | None = None
    """For a CSV file, the column whose groups the fairness metrics compare."""
    ignore_columns: str | None = None
    """For a CSV file, columns that are no features, with commas between."""
    train_size: int | None = Field(None, ge=2)
    """Train on at most this many samples. Every seed gets the same ones."""
    test_size: int | None = Field(None, ge=1)
    """Test on at most this many samples."""
    image_size: int | None = Field(None, ge=1)
    """For an image folder, the side to resize to; by default the commonest size."""
    model: Named = "mlp"
    """The model: a name, or your factory as pkg.mod:name or file.py:name."""
    initial_model: Location | None = None
    """A model.safetensors to start from, or an earlier run's folder."""

    clients: int = Field(10, ge=2, le=MAX_CLIENTS)
    """The number of clients. Under `flwr run`, the federation's size."""
    participation: float = Field(1.0, gt=0, le=1)
    """The share of clients sampled in each round."""
    partition: Literal["iid", "label-groups", "dirichlet", "three-classes", "natural"] = "iid"
    """How the training data is divided."""
    q: float = Field(0.5, ge=0, le=1)
    """For label-groups, the chance that a sample goes to its own label's group."""
    alpha: float = Field(0.9, gt=0)
    """For dirichlet, the concentration; lower is more skewed."""
    largest_share: float | None = Field(None, gt=0, lt=1)
    """The share of the training data that one honest client holds."""
    specialist_class: int | None = Field(None, ge=0)
    """A class of which one honest client holds 95%."""

    rounds: int = Field(40, ge=1)
    """The number of rounds."""
    local_epochs: int = Field(1, ge=1)
    """Passes over a client's data in each round."""
    local_steps: int | None = Field(None, ge=1)
    """Batches in each round, in place of local-epochs."""
    batch_size: int = Field(32, ge=1)
    """Samples in a batch."""
    optimizer: Literal["sgd", "adam"] = "sgd"
    """The clients' optimizer. It starts afresh in each round."""
    lr: float = Field(0.1, gt=0)
    """The clients' learning rate."""
    momentum: float = Field(0.0, ge=0, lt=1)
    """SGD momentum."""
    nesterov: bool = False
    """Whether the momentum is Nesterov's."""
    weight_decay: float = Field(0.0, ge=0)
    """Weight decay."""
    client_noise: float = Field(0.0, ge=0)
    """The deviation of Gaussian noise that honest clients add to their parameters."""
    lr_schedule: Literal["constant", "step", "cosine"] = "constant"
    """How the learning rate falls."""
    lr_decay_start: int = Field(500, ge=0)
    """For step, the last round at the full rate."""
    lr_decay_every: int = Field(250, ge=1)
    """For step, the rounds between halvings."""
    lr_warmup_rounds: int = Field(0, ge=0)
    """Rounds over which the rate first climbs linearly."""

    defense: Named = "sieve"
    """The defense: a name, or your class as pkg.mod:Name or file.py:Name."""
    defense_options: Options = {}
    """Its options, as in "rule=norm-clip,trajectory-length=10"."""
    api: Literal["message", "legacy"] = "message"
    """Aggregate in aggregate_train (message) or aggregate_fit (legacy)."""

    attack: Annotated[str, AfterValidator(locate_attacks)] = "none"
    """The attack, named like the defense. A + splits the attackers, as in trim+dba."""
    attack_options: Options = {}
    """Its options, as in "on=updates"; in a hybrid, "dba.strength=3" sets one attack's."""
    attack_strength: float | None = Field(None, gt=0)
    """The attack's factor, in place of its own default."""
    attack_start: int = Field(1, ge=1)
    """The first round in which attackers attack."""
    attack_stop: int | None = Field(None, ge=1)
    """The last round in which they attack."""
    attack_every: int = Field(1, ge=1)
    """They attack once in this many rounds, and are honest in between."""
    malicious: float = Field(0.3, ge=0, lt=1)
    """The share of clients that attack."""
    knowledge: Literal["full", "partial"] = "full"
    """Whether colluders see the honest updates (full) or only their own (partial)."""

    watch: bool = False
    """Record verdicts without enforcing them."""
    sites: Location | None = None
    """In a deployment, a TOML file of node id = "name", in the order of the partitions."""
    overrides: Location | None = None
    """A TOML file of site = "admit" or "exclude", read again in each round."""
    resume: bool = False
    """Keep a checkpoint in out, and continue the same run if it is there."""
    round_timeout: float = Field(3600, gt=0)
    """Seconds to wait for a round's replies."""
    node_wait: float = Field(300, gt=0)
    """Seconds to wait for missing nodes. Then half of them will do."""

    seed: int = Field(0, ge=0)
    """Seeds every random draw."""
    evaluate_every: int = Field(1, ge=1)
    """Rounds between tests of the global model. The last five are always tested."""
    device: str = "cpu"
    """Where models run: cpu, cuda or cuda:N."""
    threads: int = Field(1, ge=1, le=1024)
    """Torch threads in each process. The last digits of results depend on it."""
    out: Location | None = None
    """The folder for the results; by default a new one under runs/."""

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """Read settings over their `config` file, and both over their profile."""
        given = with_file(settings, cls.model_fields["defense"].default)
        for key, value in given.items():
            if key not in cls.model_fields:
                raise unknown("setting", key.replace("_", "-"), cls.keys())
            annotation = cls.model_fields[key].annotation
            if get_origin(annotation) is Literal and value not in get_args(annotation):
                raise unknown(key.replace("_", "-"), str(value), get_args(annotation))
        preset = (
            dict(lookup("profile", str(given["profile"]), PROFILES)) if "profile" in given else {}
        )
        if "local_epochs" in given:
            preset.pop("local_steps", None)
        with explained():
            return cls(**preset | _implied_by_data(given) | given)

    @classmethod
    def keys(cls) -> list[str]:
        return [name.replace("_", "-") for name in cls.model_fields]

    @classmethod
    def for_federation(cls, settings: Mapping[str, Any], nodes: int) -> Self:
        """Read settings for a federation whose size Flower has already fixed."""
        config = cls.of(settings)
        if "clients" in config.model_fields_set and config.clients != nodes:
            raise SettingsError(
                f"The run asks for {config.clients} clients, but the federation has {nodes} nodes. "
                f"Add --federation-config num-supernodes={config.clients} to `flwr run`, or set "
                f"clients={nodes} in --run-config."
            )
        return cls.of({**settings, "clients": nodes})

    def described(self) -> dict[str, Any]:
        """Every setting, as JSON and under its public key."""
        return dict(zip(self.keys(), self.model_dump(mode="json").values(), strict=True))

    @property
    def clients_per_round(self) -> int:
        return max(1, _count(self.participation, self.clients))

    @property
    def num_attackers(self) -> int:
        return 0 if self.attack == "none" else self.malicious_clients

    @property
    def malicious_clients(self) -> int:
        """How many clients would attack, whether or not there is an attack."""
        return _count(self.malicious, self.clients)

    def idle_settings(self) -> list[str]:
        """The settings that were changed but have no effect. A sweep's grid makes such pairs."""
        applies = {
            "alpha": self.partition == "dirichlet",
            **dict.fromkeys(("largest_share", "specialist_class"), self.partition != "natural"),
            "q": self.partition == "label-groups",
            **dict.fromkeys(("momentum", "nesterov"), self.optimizer == "sgd"),
            "local_epochs": self.local_steps is None,
            **dict.fromkeys(("lr_decay_start", "lr_decay_every"), self.lr_schedule == "step"),
            **dict.fromkeys(
                (
                    key
                    for key in type(self).model_fields
                    if key.startswith(("attack_", "knowledge"))
                ),
                self.attack != "none",
            ),
        }
        usual = self.of({"profile": self.profile})
        return [
            key.replace("_", "-")
            for key, used in applies.items()
            if not used and getattr(self, key) != getattr(usual, key)
        ]

    @contextmanager
    def hinting_at_misplaced_settings(self) -> Iterator[None]:
        """In TOML, a line added at the end of a file falls into its last table."""
        try:
            yield
        except SettingsError as error:
            for key in (*self.defense_options, *self.attack_options):
                if key in type(self).model_fields and repr(key) in str(error):
                    raise SettingsError(
                        f"{error}\n{key.replace('_', '-')} is a setting of the run. In a file, "
                        "move it above [defense-options] and [attack-options]."
                    ) from None
            raise

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.attack_start > self.rounds:
            raise ValueError(
                f"attack-start {self.attack_start} is after the last round, {self.rounds}."
            )
        if self.attack_stop and self.attack_stop < self.attack_start:
            raise ValueError(
                f"attack-stop {self.attack_stop} is before attack-start, {self.attack_start}."
            )
        if self.num_attackers == self.clients:
            raise ValueError(
                f"malicious={self.malicious} leaves none of {self.clients} clients honest. "
                "Lower it."
            )
        columns = [key for key in type(self).model_fields if "_column" in key]
        own_files = Path(self.dataset).is_absolute() and not is_reference(self.dataset)
        for key in columns if not own_files or Path(self.dataset).is_dir() else ():
            if getattr(self, key):
                raise ValueError(
                    f"{key.replace('_', '-')} needs a CSV file as dataset, not {self.dataset}."
                )
        if self.resume and not self.out:
            raise ValueError("resume needs a folder to come back to. Set out.")
        if self.nesterov and not self.momentum:
            raise ValueError("nesterov needs momentum. Set momentum above 0, or nesterov to false.")
        return self


def _implied_by_data(given: Mapping[str, Any]) -> dict[str, Any]:
    """Data that says who holds each sample is divided that way, unless the settings differ."""
    implied: dict[str, Any] = {}
    path = Path(locate_dataset(str(given.get("dataset", "digits"))))
    if "site_column" in given or given.get("dataset") == "femnist":
        implied["partition"] = "natural"
    if "site_column" in given and "clients" not in given and path.is_absolute() and path.is_file():
        site = str(given["site_column"])
        implied["clients"] = count = count_sites(path, str(given.get("label_column", "")), site)
        if not 2 <= count <= MAX_CLIENTS:
            raise SettingsError(
                f"The column {site!r} of {path} names {count} sites, and a run needs 2 to "
                f"{MAX_CLIENTS}. Set site-column to another column, or leave it out."
            )
    return implied


def _count(share: float, total: int) -> int:
    return int(share * total + 0.5 + 1e-9)  # halves round up, whatever the float error
