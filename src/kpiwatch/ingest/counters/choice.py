"""Which counters to read, when files hold more than anyone would want judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from kpiwatch.errors import examples
from kpiwatch.ingest import limits
from kpiwatch.ingest.account import Notes
from kpiwatch.ingest.counters import sets
from kpiwatch.ingest.counters.formula import counters_in
from kpiwatch.ingest.counters.names import Names, folded, stem
from kpiwatch.ingest.counters.syntax import parse_formula
from kpiwatch.ingest.kpi_names import KpiName
from kpiwatch.settings import Role, Settings


@dataclass(frozen=True)
class Wanted:
    """The counters that may be needed, as far as is known before all have been seen."""

    names: frozenset[str] = frozenset()
    patterns: tuple[str, ...] = ()
    understood: bool = False  # also any whose name gives it a role

    @classmethod
    def by(cls, settings: Settings) -> Wanted | None:
        """None if the settings leave it open."""
        read = settings.read
        if not read.kpi_columns and not read.kpi_sets:
            return None
        return cls._of(
            [*(read.kpi_columns or ()), *sets.counters_of(read.kpi_sets or ())], settings
        )

    @classmethod
    def among(cls, seen: Sequence[str], settings: Settings) -> Wanted | None:
        """Whatever `with_choice` could come to need, once more than these are seen."""
        if len(seen) <= limits.COUNTERS_UNCHOSEN:
            return None
        known = sets.counters_of(list(sets.ready_made()))
        if _own_counters(settings) or sets.sets_that_fit(Names(seen)):
            return cls._of(known, settings)
        return cls._of(known, settings, understood=True) if _clearest(seen) else None

    @classmethod
    def _of(cls, names: list[str], settings: Settings, understood: bool = False) -> Wanted:
        names = [*names, *_own_counters(settings), *settings.kpis]
        names += filter(None, (given.denominator for given in settings.kpis.values()))
        return cls(frozenset(map(folded, names)), tuple(n for n in names if "*" in n), understood)

    def __contains__(self, name: str) -> bool:
        if folded(name) in self.names or stem(name) in self.names:
            return True
        if self.patterns and any(map(Names([name]).matching, self.patterns)):
            return True
        return self.understood and role_by_name(name) is not Role.UNKNOWN


@lru_cache(maxsize=65_536)
def role_by_name(name: str) -> Role:
    return KpiName.parse(name).suggestion()[0]


def with_choice(counters: Sequence[str], settings: Settings, notes: Notes) -> Settings:
    """The settings, with a choice of counters if there are too many and the user made none."""
    read, own = settings.read, [name for name, kpi in settings.kpis.items() if kpi.formula]
    if read.kpi_columns or read.kpi_sets:
        return settings
    fitting = sets.sets_that_fit(Names(counters))
    if len(counters) <= limits.COUNTERS_UNCHOSEN:
        if fitting and not own:
            notes.add(f"Ready-made KPIs fit these counters: {', '.join(fitting)} (--kpi-sets)")
        return settings
    if own:
        key, chosen, what = "kpi_columns", list(settings.kpis), "only the KPIs of the config"
    elif fitting:
        key, chosen, what = "kpi_sets", fitting, f"the ready-made KPIs of {', '.join(fitting)}"
    elif clearest := _clearest(counters):
        key, chosen = "kpi_columns", list(dict.fromkeys([*clearest, *settings.kpis]))
        what = f"the {len(chosen)} with the plainest names, such as {examples(chosen)}"
    else:
        return settings
    notes.add(f"Of {len(counters):,} counters, took {what} (--kpi-sets, --kpi-columns)")
    notes.settle(key, chosen)
    return settings.reading(**{key: tuple(chosen)})


def _own_counters(settings: Settings) -> list[str]:
    return [
        *counters_in(parse_formula(kpi.formula, f"kpis.{name}"))
        for name, kpi in settings.kpis.items()
        if kpi.formula is not None
    ]


def _clearest(counters: Sequence[str]) -> list[str]:
    """Some of each role. A total has a shorter name than its parts by cause or class."""
    by_role: dict[Role, list[str]] = {}
    for name in sorted(counters, key=lambda name: (len(KpiName.parse(name).subject), len(name))):
        by_role.setdefault(role_by_name(name), []).append(name)
    by_role.pop(Role.UNKNOWN, None)
    places = {name: place for names in by_role.values() for place, name in enumerate(names)}
    if len(places) < limits.COUNTERS_UNDERSTOOD:
        return []
    best = set(sorted(places, key=places.__getitem__)[: limits.COUNTERS_CHOSEN])
    return [name for name in counters if name in best]
