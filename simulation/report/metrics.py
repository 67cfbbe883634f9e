"""The figures by which runs are compared."""

from typing import Literal, NamedTuple


class Unit(NamedTuple):
    symbol: str
    scale: float  # from the stored value to the shown one
    digits: int


PERCENT, POINTS = Unit("%", 100, 1), Unit("points", 100, 1)
SECONDS, MEGABYTES, ROUNDS = Unit("s", 1, 2), Unit("MB", 1e-6, 2), Unit("rounds", 1, 1)


class Metric(NamedTuple):
    name: str
    label: str
    family: str
    better: Literal["higher", "lower"]
    meaning: str
    unit: Unit = PERCENT
    closing: bool = False  # compared by its mean over the last five rounds
    cut_short: str = ""  # the key that says that the figure is only a lower bound

    @property
    def key(self) -> str:
        return f"{self.name}_last_5" if self.closing else self.name

    @property
    def heading(self) -> str:
        return f"{self.label} ({self.unit.symbol})"


MODEL, DETECTION, FAIRNESS, COST = "Model quality", "Detection", "Fairness", "Time and storage"

# fmt: off
_ALL = (
    Metric("accuracy", "Accuracy", MODEL, "higher",
           "Test accuracy over the last five rounds.", closing=True),
    Metric("attack_success_rate", "Attack success", MODEL, "lower",
           "Triggered test inputs that get the attacker's label, over the last five rounds.",
           closing=True),
    Metric("backdoor_lifespan", "Backdoor lifespan", MODEL, "lower",
           "From the attack's end to the last round with an attack success above 50%.", ROUNDS,
           cut_short="backdoor_outlasted_run"),
    Metric("detection_accuracy", "Detection accuracy", DETECTION, "higher",
           "Verdicts that were right, over all rounds."),
    Metric("false_positive_rate", "Honest rejected", DETECTION, "lower",
           "The false positive rate."),
    Metric("false_negative_rate", "Attackers missed", DETECTION, "lower",
           "The false negative rate."),
    Metric("true_positive_rate", "Attackers rejected", DETECTION, "higher",
           "The true positive rate, or recall."),
    Metric("true_negative_rate", "Honest accepted", DETECTION, "higher",
           "The true negative rate."),
    Metric("precision", "Precision", DETECTION, "higher",
           "Rejected updates that came from attackers."),
    Metric("f1", "F1", DETECTION, "higher", "The harmonic mean of precision and recall."),
    Metric("equalized_odds", "Equalized odds", FAIRNESS, "lower",
           "The widest gap between groups in the final model's error rates."),
    Metric("demographic_parity", "Demographic parity", FAIRNESS, "lower",
           "The widest gap between groups in how often the final model predicts a class."),
    Metric("worst_class_accuracy", "Worst class", FAIRNESS, "higher",
           "The final model's accuracy on the class that it knows least."),
    Metric("seconds", "Run time", COST, "lower", "The whole run, training included.", SECONDS),
    Metric("server_seconds", "Server time", COST, "lower",
           "Validation and the defense, over all rounds.", SECONDS),
    Metric("server_storage_bytes", "Server storage", COST, "lower",
           "The most that the defense kept between rounds.", MEGABYTES),
)
# fmt: on

METRICS = {metric.name: metric for metric in _ALL}
ACCURACY, ATTACK_SUCCESS = METRICS["accuracy"], METRICS["attack_success_rate"]
