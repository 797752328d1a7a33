"""Managed objects as management systems name them, taken apart into class, node and cell.

SubNetwork=North,MeContext=Oslo,ENodeBFunction=1,EUtranCellFDD=Oslo-1       3GPP
PLMN-PLMN/MRBTS-7/LNBTS-7/LNCEL-1                                           Nokia
Oslo/Cell:eNodeB Function Name=Oslo, Local Cell ID=1, Cell Name=Oslo-1      Huawei
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings
from kpiwatch.ingest.account import Notes

ALSO = " + "  # between the objects of a Nokia result that has several
type Pairs = list[tuple[str, str]]

_HUAWEI = re.compile(r"([^=]*)/([^/:=]+):(.*)", re.DOTALL)
_NOKIA = re.compile(r"(?:(?>(?:DN:|NE-)*[A-Z][A-Z0-9_]+-[^/=]+)(?:/|$))+")
_BEFORE_A_KEY = re.compile("[,\uff0c](?=[^,\uff0c=]+=)")
_CELL = re.compile(r"(?!external|.*ncell$(?<!rancell)).*cell(fdd|tdd|du|cu)?|(ln|nr|w)cel")
_SAME_CELL = re.compile(r"^nr(du)?cell(du|cu)?$")  # its two halves are measured apart
_NODES = ("mecontext", "managedelement")
_NOKIA_NODES = ("mrbts", "lnbts", "nrbts", "wbts", "bcf")
_CONTROLLERS = {"rnc", "bsc", "rncfunction", "bscfunction", "bssfunction"}
_PLMN = {"mcc", "mnc"}
_OBJECT_SHARE = 0.8


@dataclass(frozen=True)
class ManagedObject:
    """`names` go from the shortest to one that no other identity has.

    `plmn` is the operator whose share of a cell is meant, if any.
    """

    kind: str
    identity: tuple[str, ...]
    names: tuple[str, ...]
    site: str | None = None
    area: str | None = None
    plmn: str = ""


def holds_objects(values: pl.Series) -> bool:
    """A name with one `=` or one `-` in it is only a name."""
    texts = values.drop_nulls().unique(maintain_order=True).head(50).to_list()
    found = sum(
        bool(_HUAWEI.fullmatch(text) and "=" in text)
        or (len(_pairs(text)) > 1 and not text.startswith("="))
        or bool(_NOKIA.fullmatch(text) and re.match(r"(DN:|NE-)*(PLMN|MRBTS|RNC|BSC)-.*/", text))
        for text in texts
    )
    return found > _OBJECT_SHARE * len(texts)


@lru_cache(maxsize=262_144)
def parse(text: str, node: str = "") -> ManagedObject:
    """`node` is what the file says of the network element that measured it."""
    text, node = text.strip(), node.strip()
    if all(map(_NOKIA.fullmatch, text.split(ALSO))) and (not node or "/" in text):
        return _by_nokia_path(text)
    if huawei := _HUAWEI.fullmatch(text):
        return _by_attributes(huawei[1].strip(), huawei[2].strip(), huawei[3])
    pairs = _pairs(text)
    if any(" " in key or headings.is_name(key) or not key.isascii() for key, _ in pairs):
        return _by_attributes(_node_name(_path(node)) or node, "", text)
    return _by_distinguished_name(pairs or [("", text)] * bool(text), node)


def node_text(prefix: str, name: str, label: str, sender: str) -> str:
    """As `parse` takes it. A label can be edited, so it serves only where the name says nothing."""
    text = f"{prefix}\n{name}"
    if not name and not label:
        return f"{prefix}\n{sender}"
    return text if _has_letters(_node_name(_path(text)) or "") and name else f"{text}\n{label}"


@lru_cache(maxsize=4_096)
def is_cell(kind: str) -> bool:
    word = re.sub(r"[\s_-]", "", kind.casefold())
    return bool(_CELL.fullmatch(word)) or word in ("小区", "celda", "cellule", "celula")


def choose_classes(values: Mapping[str, int], asked: Sequence[str] | None) -> set[str]:
    """Of the classes that hold so many values: those asked for, the cells, or else the largest."""
    if asked:
        return {kind for kind in values if kind.casefold() in map(str.casefold, asked)}
    return set(filter(is_cell, values)) or set(sorted(values, key=lambda k: (-values[k], k))[:1])


def report_classes(
    values: Mapping[str, int], chosen: Collection[str], source: str, notes: Notes
) -> None:
    largest_first = sorted(values, key=lambda kind: (-values[kind], kind))
    if not chosen:
        cause = f"its objects are of the classes {examples(largest_first, 12)}"
        raise InputError(source, cause, "Give --object-class one of those")
    notes.record(
        "object_classes",
        ({"name": kind, "values": values[kind], "read": kind in chosen} for kind in largest_first),
    )
    if others := [kind for kind in largest_first if kind not in chosen]:
        notes.settle("object_class", sorted(chosen))
        notes.add(
            f"Read the objects of class {examples(sorted(chosen), 6)}, "
            f"and not {examples(others, 6)} (--object-class)"
        )


def name_objects(objects: Sequence[ManagedObject]) -> list[str]:
    """The shortest name of each that no other could have."""
    operators = defaultdict(set)
    for each in objects:
        operators[each.identity].add(each.plmn)
    objects = [_by_operator(o) if len(operators[o.identity] - {""}) > 1 else o for o in objects]
    names = {each.identity: each.names for each in reversed(objects)}
    takers = Counter(*set(own) for own in names.values())
    chosen = {
        identity: next((name for name in own if takers[name] == 1), own[-1])
        for identity, own in names.items()
    }
    return [chosen[each.identity] for each in objects]


def _by_operator(shared: ManagedObject) -> ManagedObject:
    names = tuple("/".join(filter(None, (name, shared.plmn))) for name in shared.names)
    return replace(shared, identity=(*shared.identity, shared.plmn), names=names)


def _pairs(text: str) -> Pairs:
    if "=" not in text:
        return []
    parts = _BEFORE_A_KEY.split(text)
    split = (part.partition("=") if "=" in part else ("", "", part) for part in parts)
    return [(headings.tidy(key), value.strip()) for key, _, value in split]


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _written(pairs: Iterable[tuple[str, str]], sign: str = "=", between: str = ",") -> str:
    return between.join(f"{key}{sign}{value}" if key else value for key, value in pairs)


def _by_attributes(node: str, kind: str, text: str) -> ManagedObject:
    """Keys differ in order, case and number from one counter group to the next."""
    values = dict(_pairs(text) or [("", text.strip())])
    cell_keys = headings.having("element", values)
    kind = kind or ("Cell" if cell_keys else ", ".join(sorted(values)))
    sites = [values[key] for key in headings.having("site", values) if headings.is_name(key)]
    node = node or next(iter(sites), "")
    named = [values[key] for key in values if key.casefold() == "label"]
    named += [values[key] for key in cell_keys if headings.is_name(key)]
    telling = sorted((key.casefold().replace(" ", ""), value) for key, value in values.items())
    if is_cell(kind) and (named or cell_keys):
        own = [named[0] if named else values[cell_keys[0]]]
        identity = (node, _SAME_CELL.sub("nrcell", kind.casefold()), *own)
    else:
        own = [value for _, value in telling if value not in (node, *sites)]
        identity = (node, kind.casefold(), _written(telling))
    short = [value for value in own if _has_letters(value) and (is_cell(kind) or node in value)]
    longer = ("/".join(filter(None, parts)) for parts in ([node, *own], identity))
    return ManagedObject(kind, identity, (*short, *longer), node or None)


def _by_nokia_path(text: str) -> ManagedObject:
    paths, plmn = [], ""
    for each in text.split(ALSO):
        steps = (re.sub(r"^(DN:|NE-)+", "", step).partition("-") for step in each.split("/"))
        path = list(dict.fromkeys((key, value) for key, _, value in steps if key != "PLMN"))
        if path and {key.casefold() for key, _ in path} <= _PLMN:
            plmn = _written(path, "-", "/")
        elif path:
            paths.append(path)
    if not paths:
        return ManagedObject("PLMN", (text,), (text,))
    name = ALSO.join(_written(path, "-", "/") for path in paths)
    site, area = (
        next((f"{key}-{value}" for key, value in paths[0] if key.casefold() in keys), None)
        for keys in (_NOKIA_NODES, _CONTROLLERS)
    )
    kind = "+".join(path[-1][0] for path in paths)
    return ManagedObject(kind, (name,), (name,), site, area, plmn)


def _path(node: str) -> Pairs:
    return [pair for part in node.split("\n") if part for pair in _pairs(part) or [("", part)]]


def _node_name(path: Pairs) -> str | None:
    """Ericsson's older nodes are all `ManagedElement=1`, and the name lies above that."""
    named = [value for key, value in path if key.casefold() in _NODES or not key]
    return next(filter(_has_letters, reversed(named)), named[-1] if named else None)


def _by_distinguished_name(own: Pairs, node: str) -> ManagedObject:
    path = list(dict.fromkeys(pair for pair in [*_path(node), *own] if pair[1]))
    if not path:
        return ManagedObject("", (), ("network",))
    keys = [key.casefold() for key, _ in path]
    first_own = max((at + 1 for at, key in enumerate(keys) if key in _NODES), default=0)
    below = [pair for pair in path[first_own:] if pair in own]
    nodes = [pair for pair in path if pair not in below]
    name = _node_name(nodes) or (nodes[-1][1] if nodes else "")
    kind, value = below[-1] if below else (nodes[-1][0], name)
    steps = (
        (_SAME_CELL.sub("nrcell", key), each)
        for key, (_, each) in zip(keys, path, strict=True)
        if not (key.endswith("function") and is_cell(kind) and each == "1")
    )
    leaf = value if _has_letters(value) else _written(below[-1:])
    if kind.casefold().endswith("function") and not _has_letters(value):
        value = name
    longer = ("/".join(filter(None, (name, rest))) for rest in (leaf, _written(below)))
    names = (*[value] * _has_letters(value), *(longer if below else [name]), _written(path))
    areas = [each for key, each in path if key.casefold() == "subnetwork" and _has_letters(each)]
    is_controller = not _CONTROLLERS.isdisjoint(keys)
    site, area = (None, name) if is_controller else (name, areas[-1] if areas else None)
    return ManagedObject(kind, tuple(map("=".join, steps)), names, site or None, area or None)
