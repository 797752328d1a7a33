from math import nan

import pytest

from kpiwatch.errors import InputError
from kpiwatch.ingest.roles import ColumnSummary, describe_kpis
from kpiwatch.settings import KpiSettings


def column(name, minimum=0.0, maximum=100.0, mean=50.0, whole=True, **more):
    return ColumnSummary(name, minimum, maximum, mean, whole, **more)


def describe(*columns, **overrides):
    given = {name: KpiSettings(**values) for name, values in overrides.items()}
    return {kpi.name: kpi for kpi in describe_kpis(columns, given)}


NAMES = {
    ("traffic", "low"): "volume_dl_bits|bytesDL|DL Payload (GB)|L.Thrp.bits.DL|VoLTE Erlang"
    "|pmPdcpVolDlDrb|calls|user_data_volume|dl_traffic_gb|traffic_mbps|DLTRAFFIC",
    ("load", "low"): "users_mean|L.Traffic.User.Avg|L.E-RAB.AttEst (None)|pmRrcConnEstabAtt"
    "|erab_normal_releases|L.E-RAB.NormRel|prb_used_dl|call attempts|ActiveUEs|RRC.ConnMean"
    "|rrc_setup_successes|connected_users|rrc_att|cpu_pct|registrations",
    ("success_ratio", "low"): "CSSR|HOSR|E-RAB stp SR|RRC_Success_Rate|Handover Success (%)|RRCSR",
    ("failure_ratio", "high"): "E_RAB_DR|E_RAB_SETUP_FR|DL BLER|Call Drop Rate|packet loss %"
    "|erabdroprate",
    ("failure_count", "high"): "L.E-RAB.AbnormRel|attachRejects|s6a_timeouts",
    ("availability", "low"): "Cell Avail|availability_pct",
    ("availability", "high"): "Cell Unavailability (%)|pmCellDowntimeAuto|L.Cell.Unavail.Dur.Sys",
    ("throughput", "low"): "DL_TP|Avg PDCP cell thp DL|DRB.IPThpDl|DL user rate (Mbit/s)|dlthp",
    ("radio_quality", "low"): "Avg CQI|pusch_sinr|RSRP",
    ("radio_quality", "high"): "L.UL.Interference.Avg|RSSI PUCCH|bad_cqi_ratio",
    ("unknown", "high"): "latency_ms|DL Packet Delay|response_time_ms",
    (
        "unknown",
        "both",
    ): "kpi_01|TS3|prb_available_dl|L.Thrp.Time.DL|address|cpu_idle_pct|latest|拉丁|",
}


@pytest.mark.parametrize(
    ("name", "expected"),
    [(name, expected) for expected, names in NAMES.items() for name in names.split("|")],
)
def test_common_names_are_recognised(name, expected):
    kpi = describe(column(name))[name]
    assert (kpi.role, kpi.bad_direction) == expected


@pytest.mark.parametrize(
    ("summary", "role", "full_scale"),
    [
        (column("success_rate", maximum=5000, mean=900), "unknown", None),
        (column("success_rate", maximum=100.2, mean=99), "success_ratio", 100),
        (column("success_rate", maximum=200, mean=99), "success_ratio", 100),
        (column("Success (%)", maximum=1.002, mean=0.99), "success_ratio", 1),
        (column("RRC Success", maximum=100, mean=99, whole=False), "success_ratio", 100),
        (column("drops", maximum=0.9, mean=0.01, percent_sign=True), "failure_ratio", 100),
        (column("attempts", minimum=-3, maximum=4, mean=0), "unknown", None),
        (column("rsrp", minimum=-120, maximum=-70, mean=-95), "radio_quality", None),
        (column("Cell Avail", maximum=3600, mean=3590), "unknown", None),
        (column("unavail", maximum=3600, mean=9), "availability", 3600),
        (column("downtime_min", maximum=60, mean=1), "availability", 60),
        (column("downtime", maximum=9e6, mean=5e5), "failure_count", None),
        (column("prb_util_dl", maximum=0.9, mean=0.3), "load", 1),
        (column("PRB usage (%)"), "load", 100),
        (column("prb_used_dl"), "load", None),
        (column("cpu_pct"), "load", 100),
        (column("retainability", maximum=100, mean=99.6), "success_ratio", 100),
        (column("retainability", maximum=1, mean=0.996), "success_ratio", 1),
        (column("retainability", maximum=6, mean=0.9), "failure_ratio", 100),
        (column("retainability", maximum=0.9, mean=0.3), "failure_ratio", 100),
        (column("drop_rate", maximum=0.4, mean=0.002), "failure_ratio", 1),
        (column("drop_rate", maximum=0.4, mean=0.08), "failure_ratio", 100),
        (column("drop_pct", maximum=0.4, mean=0.002), "failure_ratio", 100),
        (column("drop_rate", nan, nan, nan), "failure_ratio", 100),
    ],
)
def test_values_have_the_last_word(summary, role, full_scale):
    kpi = describe(summary)[summary.name]
    assert (kpi.role, kpi.full_scale) == (role, full_scale)


@pytest.mark.parametrize("scale", [1, 100])
def test_a_small_failure_ratio_takes_the_scale_of_the_other_ratios(scale):
    success = column("CSSR (%)", maximum=scale, mean=0.99 * scale)
    assert describe(success, column("DR (%)", maximum=0.5, mean=0.01))["DR (%)"].full_scale == scale


@pytest.mark.parametrize(
    ("name", "attempts", "role"),
    [
        ("pmRrcConnEstabSucc", "pmRrcConnEstabAtt", "success_count"),
        ("L.E-RAB.SuccEst", "L.E-RAB.AttEst", "success_count"),
        ("L.RRC.ConnReq.Succ", "L.RRC.ConnReq.Att", "success_count"),
        ("amf_rm_reginitsucc", "amf_rm_reginitreq", "success_count"),
        ("erab_abnormal_releases", "erab_setup_attempts", "failure_count"),
        ("RRC_Success_Rate", "rrc_setup_attempts", "success_ratio"),
        ("HOSR", "handover att", "success_ratio"),
    ],
)
def test_attempts_are_matched_by_name(name, attempts, role):
    kpi = describe(column("paging_attempts"), column(name), column(attempts))[name]
    assert (kpi.role, kpi.denominator, kpi.denominator_is_exact) == (role, attempts, True)


def test_successes_that_outnumber_their_attempts_are_not_paired():
    kpi = describe(column("ho_succ", mean=80), column("ho_att", mean=20))["ho_succ"]
    assert (kpi.role, kpi.denominator) == ("load", None)


def test_a_related_count_stands_in_and_users_only_for_ratios():
    kpis = describe(column("users"), column("rrc_att"), column("HOSR"), column("rejects"))
    assert (kpis["HOSR"].denominator, kpis["HOSR"].denominator_is_exact) == ("rrc_att", False)
    assert (kpis["rejects"].denominator, kpis["rejects"].exact_denominator) == ("rrc_att", None)
    assert describe(column("users"), column("rejects"))["rejects"].denominator is None
    assert describe(column("users"), column("HOSR"))["HOSR"].denominator == "users"


def test_only_a_twin_with_the_same_role_is_a_duplicate():
    kpis = describe(
        column("rrc_att"), column("rrc_succ", same_as="rrc_att"), column("req", same_as="rrc_att")
    )
    assert [kpi.duplicate_of for kpi in kpis.values()] == [None, None, "rrc_att"]


def test_overrides_win():
    given = {"role": "failure_ratio", "denominator": "b", "full_scale": 1000, "target": 2}
    kpis = describe(column("a"), column("b"), a=given, b={"bad_direction": "high"})
    a = kpis["a"]
    assert (a.role, a.bad_direction, a.denominator) == ("failure_ratio", "high", "b")
    assert (a.full_scale, a.target, kpis["b"].bad_direction) == (1000, 2, "high")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"drop": {}}, "no KPI named 'drop'.*'drops'"),
        ({"drops": {"denominator": "x"}}, "no KPI named 'x'"),
        ({"drops": {"denominator": "drops"}}, "its own denominator"),
        ({"volume": {"denominator": "drops"}}, "role traffic has none"),
        ({"volume": {"role": "success_count"}}, "needs a denominator"),
    ],
)
def test_bad_overrides_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        describe(column("drops"), column("volume"), **overrides)
