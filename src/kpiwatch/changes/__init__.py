"""Before against after a change, on matching hours and net of what untouched elements did.

`windows` matches the hours, `days` sums each series into days, and `effects` weighs those.
"""

from kpiwatch.changes.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
