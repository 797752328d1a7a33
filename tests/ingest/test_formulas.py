"""KPIs from counters: the parser, the arithmetic, cumulative counters and the ready-made sets."""

import math
import random
from datetime import timedelta
from typing import get_args

import numpy as np
import polars as pl
import pytest

from kpiwatch.errors import InputError
from kpiwatch.ingest.counters import sets
from kpiwatch.ingest.counters.formula import evaluate
from kpiwatch.ingest.counters.syntax import parse_formula
from kpiwatch.settings import KpiSet, Role
from tests.ingest.exports import START, load, notes, refusal, save, series


def table(**columns):
    periods = len(next(iter(columns.values())))
    times = [START + timedelta(hours=hour) for hour in range(periods)]
    return pl.DataFrame({"time": times, "cell": ["A"] * periods, **columns}, strict=False)


def formulas(**texts):
    return {name: {"formula": text} for name, text in texts.items()}


def kpi(dataset, name):
    return next(each for each in dataset.kpis if each.name == name)


def some_formula(chance, depth):
    """Its text, which is also Python once the quotes are gone."""
    if not depth or chance.random() < 0.2:
        return chance.choice(['"a"', "'b'", "2", ".5", "1e2", "3."])
    left, right = some_formula(chance, depth - 1), some_formula(chance, depth - 1)
    shapes = ["{} + {}", "{}-{}", "{} * {}", "{}/{}", "({} + {})", "-({} - {})", "max({}, {})"]
    return chance.choice(shapes).format(left, right)


@pytest.mark.parametrize("seed", range(100))
def test_arithmetic_is_pythons(seed):
    text, counters = some_formula(random.Random(seed), 4), {"a": 7.0, "b": 11.0}
    try:
        wanted = eval(text.replace('"', "").replace("'", ""), dict(counters))
    except ZeroDivisionError:
        wanted = math.nan
    assert evaluate(parse_formula(text, "x"), counters.get) == pytest.approx(wanted, nan_ok=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__import__('os').getcwd()", "has '__import__' where it needs a number"),
        ('"a".real', "needs an operator"),
        ("L.RRC.Att / 2", "'L.RRC.Att' where it needs a number or a counter's name in quotes"),
        ('"a" ** 2', "has '\\*'"),
        ('("a" + 1', "ends where it needs '\\)'"),
        ('"a', "has '\"'"),
        ("", "ends"),
        ("(" * 200 + "1", "more than 30 deep"),
        ("1+" * 40_000, "more than 500 parts"),
    ],
    ids=range(9),
)
def test_what_is_no_formula(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_formula(text, "x")


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ({"x": '"sucs" / 2'}, "no counter 'sucs'. Name one that it has, such as 'succ'"),
        ({"x": '"y"', "y": '"x" + "succ"'}, "refer to each other"),
        ({"x": "1 + period"}, "names no counter"),
        ({"time": '"succ"'}, "cannot have that name"),
        ({"k0": '"succ"'} | {f"k{n + 1}": f'"k{n}" * "k{n}"' for n in range(25)}, "500 parts"),
    ],
)
def test_formulas_that_cannot_be_used(texts, cause):
    assert cause in refusal(table(succ=[1, 2]), kpis=formulas(**texts))


def test_a_ratio_has_its_attempts_and_is_undefined_without_any():
    data = table(**{"L.Att (None)": [2, 0, 1000, 8], "L.Succ (None)": [1, 0, 500, None]})
    dataset = load(data, kpis=formulas(cssr='100 * "l.succ" / "L.Att"'))
    assert [each.name for each in dataset.kpis] == ["L.Att (None)", "cssr"]
    assert series(dataset, "cssr") == [50, None, 50, None]
    ratio = kpi(dataset, "cssr")
    assert (ratio.role, ratio.exact_denominator, ratio.full_scale) == (
        Role.SUCCESS_RATIO,
        "L.Att (None)",
        100,
    )


def test_a_divisor_of_several_counters_becomes_a_kpi():
    data = table(abnormal=[5, 10], normal=[95, 90])
    dataset = load(data, kpis=formulas(k7='"abnormal" / ("abnormal" + "normal")'))
    ratio = kpi(dataset, "k7")
    assert (ratio.role, ratio.full_scale) == (Role.FAILURE_RATIO, 1)
    assert series(dataset, ratio.exact_denominator) == [100, 100]


def test_formulas_build_on_each_other_and_may_rescale_a_counter():
    given = formulas(
        up='100 * (1 - "down" / period)', down='60 * "down"', either='first("b", "up")'
    )
    dataset = load(table(down=[0, 15], b=[7, None]), kpis=given)
    assert [series(dataset, name) for name in given] == [[100, 75], [0, 900], [7, 75]]


def test_arithmetic_comes_before_the_cast_also_across_files(tmp_path):
    save(tmp_path / "a.csv", table(sent=[10**15 + 3, 10**15 + 9]))
    save(tmp_path / "b.csv", table(received=[10**15 + 1, 10**15 + 2]))
    assert series(load(tmp_path, kpis=formulas(lost='"sent" - "received"')), "lost") == [2, 7]


def test_a_cumulative_counter_with_a_restart_and_a_gap():
    readings = [10**14, 10**14 + 5, 10**14 + 12, 3, 10, None, 30, 34]
    dataset = load(table(requests=readings, users=[1] * 8), cumulative=["req*"])
    assert series(dataset, "requests") == [None, 5, 7, None, 7, None, None, 4]
    assert series(dataset, "users") == [1] * 8


def test_cumulative_counters_are_recognised_and_other_growth_is_not(tmp_path):
    counts = np.random.default_rng(0).poisson(60 + 40 * np.sin(np.arange(72) / 4))
    growing, others = 10**8 + counts.cumsum(), {"ramp": 5 * np.arange(72), "calls": counts}
    growing[50:] -= growing[49]
    others |= {"subscribers": growing, "sawtooth": 100 + np.arange(72) % 24}
    path = save(tmp_path / "a.csv", table(fivegs_amffunction_rm_reginitreq=growing, **others))
    dataset, rises = load(path), [None, *counts[1:50], None, *counts[51:]]
    assert series(dataset, "fivegs_amffunction_rm_reginitreq") == rises
    assert dataset.recipe.cumulative == ("fivegs_amffunction_rm_reginitreq",)
    assert "--cumulative" in notes(dataset)
    assert load(path, cumulative=["none"]).recipe.cumulative == ()


@pytest.mark.parametrize("name", get_args(KpiSet))
def test_every_ready_made_kpi_is_understood(name):
    counters = sets.counters_of([name])
    small = ("Abn", "Rel", "Unavail", "Downtime", "Reatt", "Last", "Small", "Prb", "Used")
    values = {
        c: 2 if any(word in c for word in small) else 900 if "Succ" in c else 1000 for c in counters
    }
    values |= {c: 500 for c in counters if "NormRel" in c or "RelNormal" in c or "RelUeNormal" in c}
    dataset = load(table(**{c: [value] * 2 for c, value in values.items()}), kpi_sets=[name])
    assert [each.name for each in dataset.kpis] == list(sets.ready_made()[name])
    assert Role.UNKNOWN not in {each.role for each in dataset.kpis}
    for ratio in (each for each in dataset.kpis if each.name.endswith("_rate")):
        assert ratio.full_scale == 100
        assert ratio.exact_denominator.split("_")[0] == ratio.name.split("_")[0]
        assert kpi(dataset, ratio.denominator).role is Role.LOAD
    assert name in sets.sets_that_fit(sets.Names(counters))


def test_vendors_share_their_kpis(tmp_path):
    huawei = {"L.Thrp.bits.DL (bit)": [8e9] * 2, "L.Thrp.bits.DL.LastTTI (bit)": [2e9] * 2}
    huawei |= {"L.Thrp.Time.DL.RmvLastTTI (ms)": [2e5] * 2, "L.Cell.Unavail.Dur.Sys (s)": [0, 900]}
    ericsson = {"pmPdcpVolDlDrb": [8e6] * 2, "pmPdcpVolDlDrbLastTTI": [2e6] * 2}
    ericsson |= {"pmUeThpTimeDl": [2e5] * 2, "pmCellDowntimeAuto": [0, 900]}
    data = [table(**huawei), table(**ericsson).with_columns(cell=pl.lit("B"))]
    dataset = load(data, kpi_sets=["huawei-lte", "ericsson-lte"])
    for cell in (0, 1):
        assert {each.name: series(dataset, each.name, cell) for each in dataset.kpis} == {
            "volume_dl_mb": [1000, 1000],
            "throughput_dl_mbps": [30, 30],
            "availability": [100, 75],
        }
    assert "no column of KPI values for 'huawei-5g'" in refusal(data, kpi_sets=["huawei-5g"])


def test_of_many_counters_of_no_known_set_the_plainest_are_taken():
    columns = {f"c{n}": [1, 2] for n in range(400)}
    assert len(load(table(**columns)).kpis) == 400
    columns |= {f"attachFail.Cause{n}": [0, 1] for n in range(100)}
    columns |= {"attachAtt": [9, 9], "attachSucc": [9, 8], "attachFail": [0, 1]}
    dataset = load(table(**columns))
    assert len(dataset.kpis) == 60
    assert (
        kpi(dataset, "attachSucc").denominator
        == kpi(dataset, "attachFail").denominator
        == "attachAtt"
    )
    assert "Of 503 counters, took the 60 with the plainest names" in notes(dataset)


@pytest.mark.parametrize(
    "pairs",
    [
        {"pmRrcConnEstabSucc": "pmRrcConnEstabAtt", "pmErabEstabSuccInit": "pmErabEstabAttInit"},
        {
            "L.E-RAB.SuccEst (None)": "L.E-RAB.AttEst (None)",
            "L.RRC.ConnReq.Succ": "L.RRC.ConnReq.Att",
        },
        {"N.RRC.SetupReq.Succ": "N.RRC.SetupReq.Att", "N.QosFlow.Est.Succ": "N.QosFlow.Est.Att"},
        {
            "RRC.ConnEstabSucc.sum": "RRC.ConnEstabAtt.sum",
            "ERAB.EstabInitSuccNbr": "ERAB.EstabInitAttNbr",
        },
        {"succTCHSeizures": "attTCHSeizures", "MM.HoExeIntraSucc": "MM.HoExeIntraReq"},
        {"PMRRCCONNESTABSUCC": "PMRRCCONNESTABATT", "pms1sigconnestabsucc": "pms1sigconnestabatt"},
        {
            "pmerabestabsuccinit": "pmerabestabattinit",
            "pmerabestabsuccadded": "pmerabestabattadded",
        },
        {
            "RRC连接建立成功次数": "RRC连接建立请求次数",
            "E-RAB建立成功总次数": "E-RAB建立尝试总次数",
        },
    ],
    ids=lambda pairs: next(iter(pairs)),
)
def test_successes_find_their_attempts(pairs):
    columns = dict.fromkeys(pairs, (98, 99)) | dict.fromkeys(pairs.values(), (100, 101))
    dataset = load(table(**{name: list(values) for name, values in columns.items()}))
    assert {name: kpi(dataset, name).exact_denominator for name in pairs} == pairs
