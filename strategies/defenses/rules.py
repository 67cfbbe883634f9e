"""The rules: defenses of their own, warm-ups, and the aggregation behind any filter."""

from strategies.defense import Defense, Mean
from strategies.defenses.bulyan import Bulyan
from strategies.defenses.clipping import NormClip
from strategies.defenses.coordinatewise import Median, TrimmedMean
from strategies.defenses.dnc import DnC
from strategies.defenses.geomedian import GeoMedian
from strategies.defenses.krum import Krum, MultiKrum
from strategies.defenses.nnm import NNM
from strategies.options import by_name

RULES: dict[str, type[Defense]] = by_name(
    Mean, Median, TrimmedMean, Krum, MultiKrum, Bulyan, GeoMedian, NormClip, NNM, DnC
)
