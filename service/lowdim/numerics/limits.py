"""Control limits for Hotelling's T² and the residual Q."""

from dataclasses import dataclass

from scipy.special import betaincinv, chdtri, fdtri

from lowdim.numerics.axes import Axes
from lowdim.table import Array


def t2_limit(samples: int, components: int, level: float, *, new: bool) -> float:
    n, k = samples, components
    if new:
        return float(k * (n**2 - 1) / (n * (n - k)) * fdtri(k, n - k, level)) if n > k else float("nan")
    return float((n - 1) ** 2 / n * betaincinv(k / 2, (n - k - 1) / 2, level)) if n > k + 1 else float("nan")


@dataclass(frozen=True)
class QSpread:
    """Box's approximation of Q by g·χ²(h), where g·h is its mean."""

    mean: float
    degrees: float

    @classmethod
    def of_rows(cls, q: Array) -> "QSpread":
        mean = float(q.mean())
        return cls(mean, 2 / max(float((q / mean).var(ddof=1)), 1e-12)) if mean else cls(0.0, 0.0)

    @classmethod
    def of_eigenvalues(cls, axes: Axes) -> "QSpread":
        """A sample's eigenvalues spread more than the true ones. On wide data that would hide every outlier."""
        width, freedom = axes.residual_width or 0.0, axes.scaling.count - 1 - len(axes.eigenvalues)
        if width > freedom / 10 > 0.1:  # The unbiased estimate of Σλ² for normal rows.
            spread = (1 / width - 1 / freedom) * freedom**2 / ((freedom - 1) * (freedom + 2))
            leak = len(axes.eigenvalues) / freedom**2  # The axes' own error lets some signal into Q.
            width = 1 / (max(spread, 1 / len(axes.vectors)) + leak)
        return cls(axes.residual, width)

    def widened(self, eigenvalues: Array) -> "QSpread":
        """After components with these eigenvalues have joined the residual."""
        if not len(eigenvalues):
            return self
        mean = self.mean + float(eigenvalues.sum())
        before = (self.mean / mean) ** 2 / self.degrees if self.mean else 0
        return QSpread(mean, 1 / (before + float(((eigenvalues / mean) ** 2).sum())))

    def limit(self, samples: int, components: int, level: float, *, new: bool) -> float:
        """The fit has absorbed part of the training rows' noise, so a new row's residual is larger."""
        if not self.mean or (new and samples <= components + 1):
            return float("nan")
        limit = self.mean / self.degrees * float(chdtri(self.degrees, 1 - level))
        return limit / (1 - (components + 1) / samples) ** 2 if new else limit
