"""Whether a Gamma distribution suits a series' errors better than the exponential (VI-B a)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from kpiwatch.panel.arrays import Floats, Mask
from kpiwatch.panel.statistics import mean, or_else


@dataclass(frozen=True)
class Gamma:
    """One distribution per series. With a shape of 1 it is the exponential."""

    shape: Floats
    scale: Floats

    @classmethod
    def fitted_to(cls, errors: Floats) -> Gamma:
        """By maximum likelihood: Newton's method on ln k - digamma(k) = ln mean - mean ln."""
        errors = _positive(errors)
        average = mean(errors).astype(np.float64)
        gap = np.maximum(or_else(np.log(average) - mean(np.log(errors)), 1), 1e-4)
        shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        for _ in range(3):
            slope = 1 / shape - special.polygamma(1, shape)
            shape -= (np.log(shape) - special.digamma(shape) - gap) / slope
        return cls(shape, average / shape)

    def log_likelihood(self, errors: Floats) -> Floats:
        shape, scale = self.shape[..., None], self.scale[..., None]
        units = _positive(errors) / scale
        return np.nansum(
            (shape - 1) * np.log(units) - units - special.gammaln(shape) - np.log(scale), axis=-1
        )

    def gain(self, errors: Floats) -> Floats:
        """In log-likelihood, over the exponential of the same mean. AIC gains twice this less 2."""
        exponential = Gamma(np.ones_like(self.shape), self.shape * self.scale)
        return self.log_likelihood(errors) - exponential.log_likelihood(errors)

    def beats_exponential(self, errors: Floats) -> Mask:
        """By the likelihood-ratio test at 5%, on the errors that it was fitted to."""
        return special.chdtrc(1, np.maximum(2 * self.gain(errors), 0)) < 0.05


def _positive(errors: Floats) -> Floats:
    return np.maximum(errors, 1e-9)
