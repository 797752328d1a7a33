"""The definitions, followed literally. Nothing here comes from the package."""

from itertools import groupby

import numpy as np

FINE = 32  # sample times in a period


def runs(mask):
    return [set(run) for on, run in groupby(range(len(mask)), lambda t: mask[t]) if on]


def distance(times, spans):
    start, stop = np.array(spans).T[..., None]
    return np.maximum(np.maximum(start - times, times - stop), 0).min(axis=0)


def chance_of_at_least(random_distances, distances):
    """Ties are an artefact of sampling, except at no distance at all."""
    farther = (random_distances > distances[:, None]).mean(axis=1)
    tied = (random_distances == distances[:, None]).mean(axis=1)
    return np.where(distances == 0, 1, farther + tied / 2).mean()


def affiliation(flags, labels):
    """Each true event's precision (None without flags in its zone) and recall, by sampling."""
    events = [(min(run), max(run) + 1) for run in runs(labels)]
    if not events:
        return []
    times = (np.arange(len(labels) * FINE) + 0.5) / FINE
    owner = np.argmin([distance(times, [event]) for event in events], axis=0)
    scores = []
    for number, event in enumerate(events):
        zone = times[owner == number]
        flagged = zone[flags[zone.astype(int)]]
        if not len(flagged):
            scores.append((None, 0))
            continue
        precision = chance_of_at_least(distance(zone, [event])[None], distance(flagged, [event]))
        true = zone[distance(zone, [event]) == 0]
        to_flags = distance(true, [(t - 0.5 / FINE, t + 0.5 / FINE) for t in flagged])
        scores.append((precision, chance_of_at_least(abs(zone - true[:, None]), to_flags)))
    return scores


def share(part, whole):
    return part / whole if whole else 0


def precision_recall(measure, flags, labels):
    """Of all these series of [series, time] together."""
    pairs = list(zip(flags, labels, strict=True))
    if measure == "affiliation":
        scores = [score for pair in pairs for score in affiliation(*pair)]
        defined = [precision for precision, _ in scores if precision is not None]
        return share(sum(defined), len(defined)), share(sum(r for _, r in scores), len(scores))
    units = runs if measure == "overlap" else lambda mask: [{t} for t in np.flatnonzero(mask)]
    true = [any(truth[t] for t in unit) for raised, truth in pairs for unit in units(raised)]
    missed = [not any(raised[t] for t in unit) for raised, truth in pairs for unit in units(truth)]
    return share(sum(true), len(true)), share(sum(true), sum(true) + sum(missed))


def compare(measure, flags, labels):
    kpis = [kpi for kpi in range(labels.shape[1]) if labels[:, kpi].any()]
    each = [precision_recall(measure, flags[:, kpi], labels[:, kpi]) for kpi in kpis]
    if measure == "affiliation":
        events = [sum(len(runs(series)) for series in labels[:, kpi]) for kpi in kpis]
        micro = np.average(each, axis=0, weights=events)
    else:
        micro = precision_recall(measure, np.concatenate(flags), np.concatenate(labels))
    union = precision_recall(measure, flags.any(axis=1), labels.any(axis=1))
    return {"macro": np.mean(each, axis=0), "micro": micro, "union": union}
