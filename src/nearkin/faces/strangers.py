"""How near a stranger comes to an enrolled person, and so where "unknown" begins.

A cosine distance is a sum of squares, so its cube root is close to normal (Wilson and Hilferty).
The near tail is then a straight line against the normal quantile, and a line can be followed to
rates far rarer than a gallery can count. Nothing here depends on the scale of the distances.
"""

from dataclasses import dataclass
from math import erfc
from statistics import NormalDist

import numpy as np

from nearkin.errors import InputError

FALSE_ACCEPT_RATE = 0.01

_quantile = np.vectorize(NormalDist().inv_cdf, otypes=[float])
_erfc = np.vectorize(erfc, otypes=[float])
_MODEL_QUANTILE = float(_quantile(0.001))  # The rate at which a model states its threshold.
_RELATIVE_SLOPE = 0.086  # That of a chi-square with 48 degrees of freedom.
_AVERAGING_POWER = 0.75  # 1 would be right for the centre, but is too strict in the tail.
_FITTED_PHOTOS = 60
# The prior weighs as much as this many photos in the slope, and pairs of people in the line.
_PRIOR_PHOTOS = 50
_PRIOR_PAIRS = 100
_CAUTION = 0.3  # In standard errors. A threshold's errors cost more one way than they save back.


@dataclass(frozen=True)
class StrangerCurve:
    """The cube root of a stranger's distance to one person is `centre + slope * z`."""

    centre: float
    slope: float

    @classmethod
    def prior(cls, same_person_distance: float, agreement: float = 1.0) -> "StrangerCurve":
        """The curve through the model's own threshold, which is stated for single crops.

        Means of crops lie nearer to everybody. `agreement` is the product of the lengths of the
        two means compared, by which their cosine exceeds the mean cosine of their crops.
        """
        similarity = (1 - same_person_distance) / agreement**_AVERAGING_POWER
        root = max(1 - similarity, same_person_distance / 2) ** (1 / 3)
        # Unrelated vectors are at right angles, so the centre cannot lie beyond 1.
        slope = min(_RELATIVE_SLOPE * root, (root - 1) / _MODEL_QUANTILE)
        return cls(root - slope * _MODEL_QUANTILE, slope)

    def refined(self, nearest: np.ndarray, people: int) -> "StrangerCurve":
        """Learn from each enrolled photo's distance to the nearest of the other people."""
        if len(nearest) < 2:
            return self
        count = min(max(2, len(nearest) // 2), max(_FITTED_PHOTOS, len(nearest) // 10))
        roots = np.cbrt(np.sort(nearest)[:count])
        z = _pair_quantile(np.arange(1, count + 1) / (len(nearest) + 1), people - 1)
        slope = np.average([np.polyfit(z, roots, 1)[0], self.slope], weights=[count, _PRIOR_PHOTOS])
        centre = roots.mean() - slope * (z.mean() + _CAUTION / people**0.5)
        lines = [[centre, slope], [self.centre, self.slope]]
        pairs = people * (people - 1) / 2
        return StrangerCurve(*np.average(lines, axis=0, weights=[pairs, _PRIOR_PAIRS]).tolist())

    def threshold(self, rate: float, people: int) -> float:
        """The distance within which this share of strangers comes to one of so many people."""
        check_rate(rate)
        return max(0.0, self.centre + self.slope * float(_pair_quantile(rate, people))) ** 3

    def rate(self, distances: np.ndarray, people: int) -> np.ndarray:
        """The inverse of `threshold`."""
        pair_rate = _erfc((self.centre - np.cbrt(distances)) / (self.slope * 2**0.5)) / 2
        return -np.expm1(people * np.log1p(-pair_rate.clip(1e-200, 1 - 1e-12)))


def check_rate(rate: float) -> None:
    if not 1e-9 <= rate <= 0.5:
        raise InputError(
            f"the false-accept rate must be from 1e-9 to 0.5 (0.01 is 1%), not {rate:g}"
        )


def _pair_quantile(rate: float | np.ndarray, people: int) -> np.ndarray:
    """The z for one person that gives `rate` over so many independent chances."""
    return _quantile(-np.expm1(np.log1p(-rate) / people))
