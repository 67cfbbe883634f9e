"""The names that `fedsieve` hands on."""

from strategies.defense import Mean as Mean
from strategies.defenses.clipping import NormClip as NormClip
from strategies.defenses.coordinatewise import Median as Median
from strategies.defenses.coordinatewise import TrimmedMean as TrimmedMean
from strategies.defenses.gan import GanAuth as GanAuth
from strategies.defenses.krum import Krum as Krum
from strategies.defenses.krum import MultiKrum as MultiKrum
from strategies.defenses.safefl import SafeFL as SafeFL
from strategies.flower.defend import check as check
from strategies.flower.defend import defend as defend
from strategies.round import Verdict as Verdict
