"""Seeded cases for fuzzing: each damages some input, and reads it. Only InputError may come."""

import csv
import gzip
import io
import random
import re
import zipfile
from functools import partial

import kpiwatch
from kpiwatch.ingest import read_spans
from kpiwatch.settings import Settings
from tests.ingest import vendors
from tests.ingest.exports import csv_text, export

WIDE = export(8).with_columns(site=1, latitude=59.5, longitude=10.5)
LONG = export(6).unpivot(index=["time", "cell"], variable_name="kpi")
PIECES = [*',;\t"\n\r-/:.% 09x\0=<>&*', "", ",,", "\n\n", "NIL", "Total", "1970", "9" * 25, "é"]
PIECES += ["time", "cell", "hour", "value", "kpi", "id", "site", "end", "^.*$", "1e999", "-1e38"]
PIECES += ["element", "Integrity", "period", "PT0S", "P1D", "true", "小区", "+14:00", "2999", "1,2"]
COUNTERS = ("pmRrcConnEstabAtt", "pmRrcConnEstabSucc", "pmPdcpVolDlDrb", "pmCellDowntimeAuto", "x")
OPTIONS = [
    *[{}] * 8,
    {"resample": "1h"},
    {"roll_up_to": "site"},
    {"resample": "2h", "roll_up_to": "network", "kpi_sets": ["ericsson-lte"]},
    {"cumulative": ["pm*"]},
    {"kpi_columns": ["*Att"]},
    {"object_class": ["Cell"]},
    {"period": "15min"},
    {"element_from_file": True},
    *({"duplicates": rule} for rule in ("last", "mean", "separate")),
]
WORDS = [*"+-*/(),\"'", *(f'"{name}"' for name in (*COUNTERS, "a", "b", "pm*", "", "time"))]
WORDS += ["period", "min(", "max(", "first(", "0", "100", "1e308", "1e999", ".5", "__import__", "²"]


def damaged(content, chance):
    for _ in range(chance.randint(1, 4)):
        at = int(len(content) * chance.random() ** chance.choice([1, 3]))  # often near the header
        how, piece = chance.random(), chance.choice(PIECES).encode()
        parts = re.split(rb"(?<=[>\n])", content)
        words = re.findall(rb"[\w.]+", content) or [b"\n"]
        if how < 0.05:
            content = content[:at]
        elif how < 0.2:
            content = content.replace(content[at : at + chance.randint(1, 6)] or b"\n", piece)
        elif how < 0.55:
            other = chance.choice([piece, chance.choice(words)])
            content = content.replace(chance.choice(words), other, chance.choice([1, 2, -1]))
        elif how < 0.75:
            first, target = (chance.randrange(len(parts)) for _ in range(2))
            moved = parts[first : first + chance.randint(1, 4)]
            parts[target : target + chance.choice([0, len(moved)])] = moved * chance.randint(0, 2)
            content = b"".join(parts)
        else:
            content = content[:at] + piece + content[at + chance.randint(0, 8) :]
    return content


def _damaged_file(name, content, chance):
    """Mostly inside its wrapping, which would otherwise catch everything."""
    if name.endswith(".parquet"):  # polars aborts the process on some pages that are altered
        return content[: chance.randrange(len(content))] + content[-8:] * chance.randint(0, 1)
    if chance.random() < 0.1:
        return damaged(content, chance)
    if name.endswith(".gz"):
        return gzip.compress(damaged(gzip.decompress(content), chance))
    if not name.endswith(".xlsx"):
        return damaged(content, chance)
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as book, zipfile.ZipFile(packed, "w") as copy:
        hit = chance.choice(["xl/sharedStrings.xml", "xl/worksheets/sheet1.xml", "xl/workbook.xml"])
        for member in book.namelist():
            text = book.read(member)
            copy.writestr(member, damaged(text, chance) if member == hit else text)
    return packed.getvalue()


def _read(data, **settings):
    dataset = kpiwatch.read(data, **settings)
    return dataset.describe(), dataset.config(), dataset.scan().collect()


def _counters(chance):
    return vendors.Counters.random(
        chance.getrandbits(32), (2, 2, chance.randint(1, 9), 5), COUNTERS
    )


def _export(writer, folder, chance):
    files = writer(_counters(chance))
    for name in chance.sample(sorted(files), chance.randint(1, len(files))):
        files[name] = _damaged_file(name, files[name], chance)
    zone = chance.choice(["UTC", "Europe/Oslo"])
    _read(vendors.write(folder, files), timezone=zone, read=chance.choice(OPTIONS))


def _parquet(_):
    WIDE.write_parquet(content := io.BytesIO())
    return {"a.parquet": content.getvalue()}


def _cell_workbook(folder, chance):
    text = "Cell Name,Site,Longitude,Latitude,Azimuth,EARFCN\n0011,A,10.5,59°30'N,0,6300\n"
    text = damaged((text + "11,A,11,60,120,1850\n").encode(), chance).decode(errors="replace")
    rows = csv.reader(text.replace("\r", "").split("\n"))
    vendors.write(folder, {"cells.xlsx": vendors.workbook({"Cells": rows})})
    _read(WIDE, elements=folder / "cells.xlsx", read=chance.choice([{}, {"roll_up_to": "sector"}]))


def _side_file(text, reader, folder, chance):
    reader(vendors.write(folder, {"a.csv": damaged(text.encode(), chance)}) / "a.csv")


def _formula(chance, depth):
    if depth < 1 or chance.random() < 0.2:
        return chance.choice([*(f'"{name}"' for name in COUNTERS), '"b"', "period", "100", "0"])
    shape = chance.choice(
        ["{} + {}", "({}) / ({})", "{} * {}", "{} / {}", "-({} - {})", "max({},{})"]
    )
    return shape.format(_formula(chance, depth - 1), _formula(chance, depth - 1))


def _formulas(folder, chance):
    kpis = {}
    for name in (chance.choice(["a", "drop_rate", "success_rate", "x"]), "b"):
        text = _formula(chance, chance.randint(1, 5)).replace(f'"{name}"', '"x"')
        if chance.random() < 0.25:
            at, more = chance.randint(0, len(text)), chance.choices(WORDS, k=chance.randint(1, 3))
            text = text[:at] + " ".join(more) * chance.choice([1, 1, 1, 40, 600]) + text[at:]
        kpis[name] = {"formula": text}
    data = vendors.write(folder, vendors.ts_28532(_counters(chance)))
    _read(data, kpis=kpis, read=chance.choice(OPTIONS))


CASES = {
    "formulas": _formulas,
    "wide": partial(_export, lambda _: {"a.csv": csv_text(WIDE).encode()}),
    "long": partial(_export, lambda _: {"a.csv": csv_text(LONG).encode()}),
    "parquet": partial(_export, _parquet),
    **{writer.__name__: partial(_export, writer) for writer in vendors.FORMATS},
    "cell_workbook": _cell_workbook,
    "elements": partial(
        _side_file,
        "element,site,latitude,longitude\n0011,A,59.5,10.5\n11,B,60,11\n",
        lambda path: _read(WIDE, elements=path),
    ),
    "aliases": partial(
        _side_file, "old,new\n0011,A\nA,B\nC,11\n", lambda path: _read(WIDE, read={"aliases": path})
    ),
    "spans": partial(
        _side_file,
        "element,start,end,kind\n11,2024-02-01 03:00,2024-02-01 05:00,outage\n",
        lambda path: read_spans(path, Settings()),
    ),
}


def run_case(name, seed, folder):
    CASES[name](folder, random.Random(f"{name}{seed}"))
