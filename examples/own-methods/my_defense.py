"""fedsieve run --attack sign-flip --defense examples/own-methods/my_defense.py:NearMedian"""

from fedsieve import Decision, Filter, Round, check_defense


class NearMedian(Filter):
    """Keeps the updates that lie near the coordinate-wise median."""

    radius: float = 2.0
    """The greatest distance, as a multiple of the round's median distance."""

    def decide(self, round: Round) -> Decision:
        centre = round.updates.median(dim=0).values
        distances = (round.updates - centre).norm(dim=1)
        near = distances <= self.radius * distances.median()
        verdicts = round.verdicts(near, distances, "distance {score} is {not}near the median")
        return self.aggregate(round, verdicts)


if __name__ == "__main__":
    check_defense(NearMedian())
    print("NearMedian passes the conformance checks.")
