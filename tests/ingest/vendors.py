"""The same counters, written as each management system would. It imports nothing of the product."""

import csv
import gzip
import io
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone
from itertools import product
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import xlsxwriter

OFFSET = timezone(timedelta(hours=2))


@dataclass
class Counters:
    """`values` is [site, cell, period, counter], and `suspect` lacks the last axis."""

    values: np.ndarray
    suspect: np.ndarray
    names: tuple[str, ...]
    minutes: int = 15
    start: datetime = datetime(2024, 2, 13, 22, tzinfo=UTC)
    town: str = "Oslo"

    @classmethod
    def random(cls, seed, shape=None, names=None):
        rng = np.random.default_rng(seed)
        shape = shape or tuple(rng.integers([1, 1, 3, 1], [4, 4, 9, 6]))
        values = rng.integers(0, 10 ** rng.integers(1, 8, shape[3]), shape).astype(float)
        values[..., 1::3] /= 4
        values[..., 1:][rng.random(values[..., 1:].shape) < 0.1] = np.nan
        names = names or tuple(f"pmCounter{letter}" for letter in "ABCDE"[: shape[3]])
        minutes, town = rng.choice([5, 15, 60]), rng.choice(["Oslo", "Tromsø", "A&B <1>", "济南"])
        return cls(values, rng.random(shape[:3]) < 0.15, names, int(minutes), town=str(town))

    def site(self, site):
        return f"{self.town}{site}"

    def cell(self, site, cell):
        return f"{self.site(site)}-{cell}"

    def time(self, period):
        return self.start + timedelta(minutes=self.minutes * period)

    def texts(self, site, cell, period, blank="NIL"):
        values = self.values[site, cell, period].tolist()
        return [blank if value != value else f"{value:.15g}" for value in values]

    def rows(self):
        sites, cells, periods, _ = self.values.shape
        return ((s, c, p) for p, s, c in product(range(periods), range(sites), range(cells)))

    def some(self, counters):
        return replace(self, values=self.values[..., counters], names=self.names[counters])

    def expected(self, name=None):
        name = name or self.cell
        return {
            (int(self.time(p).timestamp()), name(s, c), self.names[k]): np.float32(value)
            for (s, c, p, k), value in np.ndenumerate(self.values)
            if value == value
        }

    def suspects(self):
        return {
            (int(self.time(p).timestamp()), self.cell(s, c))
            for s, c, p in np.argwhere(self.suspect).tolist()
        }


def _csv(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue().encode()


def workbook(sheets):
    content = io.BytesIO()
    options = {
        "in_memory": True,
        "default_date_format": "yyyy-mm-dd hh:mm",
        "remove_timezone": True,
    }
    with xlsxwriter.Workbook(content, options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return content.getvalue()


def _numbers(texts):
    return [text if text == "NIL" else float(text) for text in texts]


def _report_rows(data):
    head = ["Time", "eNodeB Name", "Cell FDD TDD Indication", "Cell Name", "LocalCell Id"]
    rows = [
        [
            *(f"{data.time(p):%Y-%m-%d %H:%M}", data.site(s), "CELL_FDD", data.cell(s, c), c),
            *(data.site(s), "75%" if data.suspect[s, c, p] else "100%", *data.texts(s, c, p, "/0")),
        ]
        for s, c, p in data.rows()
    ]
    title = [[], [], ["Hourly cells"], ["Save Time :2024-02-20 09:10:11"], ["User Name :ops"], []]
    header = [*head, "eNodeB Function Name", "Integrity", *data.names]
    return [*title, header, *rows, [f"Total {len(rows)} Records"]]


def huawei_report(data):
    return {"report.csv": _csv(_report_rows(data))}


def huawei_workbook(data):
    return {"report.xlsx": workbook({"Report": _report_rows(data)})}


def huawei_northbound(data):
    """A file for each period and counter group, whose keys differ in order, case and spacing."""
    files = {}
    keys = (
        "eNodeB Function Name={0}, Local Cell ID={1}, Cell Name={2}",
        "cell name = {2},Local cell ID = {1},eNodeB ID=7",
    )
    for group, part in enumerate(data.some(slice(at, None, 2)) for at in range(2)):
        for period in range(data.values.shape[2] * bool(part.names)):
            rows = [
                ["Result Time", "Granularity Period", "Object Name", "Reliability", *part.names],
                ["", "Minutes", "", "", *["None"] * len(part.names)],
            ]
            for s, c, p in (row for row in data.rows() if row[2] == period):
                name = f"{data.site(s)}/Cell:" + keys[group].format(
                    data.site(s), c, data.cell(s, c)
                )
                mark = "Unreliable" if data.suspect[s, c, p] else "Reliable"
                rows.append(
                    [
                        f"{data.time(p):%Y-%m-%d %H:%M}",
                        data.minutes,
                        name,
                        mark,
                        *part.texts(s, c, p),
                    ]
                )
            span = "_".join(f"{data.time(period + more):%Y%m%d%H%M}" for more in (0, 1))
            files[f"pmresult_152672665{group}_{data.minutes}_{span}.csv"] = _csv(rows)
    return files


def huawei_query(data, header=("Start Time", "Period(min)", "NE Name", "Cell"), keys=None):
    keys = keys or "eNodeB Function Name={0}, Local Cell ID={1}, Cell Name={2}, eNodeB ID=70{1}"
    rows = [
        [
            *(f"{data.time(p):%m/%d/%Y %H:%M:%S}", data.minutes, data.site(s)),
            *(keys.format(data.site(s), c, data.cell(s, c)), *data.texts(s, c, p)),
        ]
        for s, c, p in data.rows()
    ]
    return {"query.csv": _csv([[*header, *data.names], *rows])}


def huawei_chinese(data):
    keys = "eNodeB名称={0}, 本地小区标识={1}, 小区名称={2}, 小区双工模式=CELL_FDD"
    return huawei_query(data, ("开始时间", "周期(分钟)", "网元名称", "小区"), keys)


def nokia(data):
    header = ["PERIOD_START_TIME", "MRBTS name", "LNBTS name", "LNCEL name", "DN", *data.names]
    ids = [""] * 5 + [f"LTE_52{number}f" for number in range(len(data.names))]
    rows = [
        [
            *(f"{data.time(p):%m.%d.%Y %H:%M:%S}", f"M{s}", data.site(s), data.cell(s, c)),
            *(
                f"PLMN-PLMN/{nokia_name(s, c)}",
                *(t.replace(".", ",") for t in data.texts(s, c, p, "")),
            ),
        ]
        for s, c, p in data.rows()
    ]
    return {"netact.csv": _csv([header, ids, *rows], delimiter=";")}


def zte(data):
    header = ["Index", "Begin Time", "End Time", "Granularity", "Subnetwork", "Subnetwork Name"]
    header += ["ManagedElement", "ManagedElement Name", "eNodeB", "eNodeB Name"]
    header += ["E-UTRAN FDD Cell", "Cell Name", "cellId", "eNodeBId", "Product"]
    rows = [
        [
            *(number, data.time(p), data.time(p + 1), f"{data.minutes} minutes", 410, "North"),
            *(9000 + s, f"ME{s}", 9000 + s, data.site(s), c, data.cell(s, c), c, 9000 + s, "FDD"),
            *_numbers(data.texts(s, c, p)),
        ]
        for number, (s, c, p) in enumerate(data.rows(), 1)
    ]
    formulas = [["KPI ID", "KPI Name", "Formula"], [300_001, "RRC SR", "C373200000/C373200003"]]
    return {
        "history.xlsx": workbook(
            {"Sheet0": [[*header, *data.names], *rows], "KPI(Counter)": formulas}
        )
    }


def eniq(data):
    header = ["OSS_ID", "ERBS", "EUtranCellFDD", "DATE_ID", "HOUR_ID", "MIN_ID", "DATETIME_ID"]
    header += ["UTC_DATETIME_ID", "PERIOD_DURATION", "DC_SUSPECTFLAG", *data.names]
    rows = []
    for s, c, p in data.rows():
        utc = data.time(p)
        local = utc.astimezone(OFFSET)
        times = local.date(), local.hour, local.minute, f"{local:%F %T}", f"{utc:%F %T}"
        flag = "TRUE" if data.suspect[s, c, p] else ("", "FALSE")[p % 2]
        rows.append(
            [
                "oss_1",
                data.site(s),
                data.cell(s, c),
                *times,
                data.minutes,
                flag,
                *data.texts(s, c, p, ""),
            ]
        )
    return {"eniq.csv": _csv([header, *rows])}


def measurement_block(data, site, period, as_lists=False):
    end = data.time(period + 1).astimezone(OFFSET).isoformat()
    lines = [
        '<measInfo measInfoId="cells">',
        f'<granPeriod duration="PT{60 * data.minutes}S" endTime="{end}"/>',
    ]
    if as_lists:
        lines.append(f"<measTypes>{' '.join(data.names)}</measTypes>")
    else:
        lines += [f'<measType p="{p}">{name}</measType>' for p, name in enumerate(data.names, 1)]
    for cell in range(data.values.shape[1]):
        name = f"ENodeBFunction=1,EUtranCellFDD={data.cell(site, cell)}"
        lines.append(f"<measValue measObjLdn={quoteattr(name)}>")
        if as_lists:
            lines.append(f"<measResults>{' '.join(data.texts(site, cell, period))} </measResults>")
        else:
            lines += [
                f'<r p="{p}">{t}</r>' for p, t in enumerate(data.texts(site, cell, period, ""), 1)
            ]
        lines.append(
            "<suspect>true</suspect></measValue>"
            if data.suspect[site, cell, period]
            else "</measValue>"
        )
    return "\n".join([*lines, "</measInfo>"])


def measurement_file(nodes, prefix="SubNetwork=North"):
    """`nodes` has each node's name and blocks."""
    content = "".join(
        f"<measData><managedElement localDn={quoteattr('ManagedElement=' + name)}/>"
        f"{blocks}</measData>"
        for name, blocks in nodes
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<?xml-stylesheet type="text/xsl" href="MeasDataCollection.xsl"?>\n'
        '<measCollecFile xmlns="http://www.3gpp.org/ftp/specs/archive/32_series/32.435#measCollec">'
        f'<fileHeader dnPrefix="{prefix}">'
        '<measCollec beginTime="2000-01-01T00:00:00Z"/></fileHeader>'
        f'{content}<fileFooter><measCollec endTime="2000-01-01T00:15:00Z"/></fileFooter>'
        "</measCollecFile>"
    ).encode()


def _each_node(data):
    return product(range(data.values.shape[0]), range(data.values.shape[2]))


def ts_32435(data, as_lists=False):
    """A file for each node and period, with the counters in two blocks."""
    halves = [part for at in range(2) if (part := data.some(slice(at, None, 2))).names]
    return {
        f"A{p:04}_{s}.xml": measurement_file(
            [(data.site(s), "".join(measurement_block(half, s, p, as_lists) for half in halves))]
        )
        for s, p in _each_node(data)
    }


def ts_32435_lists(data):
    return {f"{name}.gz": gzip.compress(text) for name, text in ts_32435(data, True).items()}


def ts_28532(data):
    """One file for everything."""
    text = measurement_file(
        [(data.site(s), measurement_block(data, s, p)) for s, p in _each_node(data)]
    )
    for old, new in (
        ("measCollecFile", "measDataFile"),
        ("managedElement", "measEntity"),
        ("<measCollec ", "<measData "),
    ):
        text = text.replace(old.encode(), new.encode())
    return {"C.xml": text}


def mdc(data):
    files = {}
    for s, p in _each_node(data):
        rows = (
            f"<mv><moid>ManagedElement=1,ENodeBFunction=1,"
            f"EUtranCellFDD={escape(data.cell(s, c))}</moid>"
            + "".join(f"<r>{text}</r>" for text in data.texts(s, c, p, ""))
            + "<sf>TRUE</sf>" * int(data.suspect[s, c, p])
            + "</mv>"
            for c in range(data.values.shape[1])
        )
        files[f"A{p:04}_{s}_statsfile.xml"] = (
            '<?xml version="1.0"?>\n<!DOCTYPE mdc SYSTEM "MeasDataCollection.dtd">\n'
            "<mdc><mfh><ffv>32.401 V6.2</ffv><sn></sn></mfh><md><neid><neun></neun>"
            f"<nedn>SubNetwork=North,MeContext={escape(data.site(s))}</nedn></neid>"
            f"<mi><mts>{data.time(p + 1):%Y%m%d%H%M%S}Z</mts><gp>{60 * data.minutes}</gp>"
            f"{''.join(f'<mt>{name}</mt>' for name in data.names)}{''.join(rows)}</mi></md></mdc>"
        ).encode()
    return files


def nokia_name(site, cell):
    return f"MRBTS-{site}/LNBTS-{site}/LNCEL-{cell}"


def omes(data):
    """Its periods write the object in turn as a DN, and as a base with a local name."""
    files = {}
    for p in range(data.values.shape[2]):
        results = []
        for s, c, _ in (row for row in data.rows() if row[2] == p):
            name, target = f"<DN><![CDATA[PLMN-PLMN/{nokia_name(s, c)}]]></DN>", "PMTarget"
            if p % 2:
                name = (
                    f"<baseId>NE-MRBTS-{s}</baseId><localMoid>DN:NE-LNBTS-{s}/LNCEL-{c}</localMoid>"
                )
                name, target = name + "</MO><MO><DN>PLMN-PLMN/MCC-242/MNC-01</DN>", "NE-WBTS_1.0"
            values = zip(data.names, data.texts(s, c, p, ""), strict=True)
            counters = "\n".join(f"<{n}>{text}</{n}>" for n, text in values if text)
            results.append(
                f"<PMMOResult><MO>{name}</MO>"
                f'<{target} measurementType="LTE_Cell_Load">{counters}</{target}></PMMOResult>'
            )
        start = data.time(p) - timedelta(hours=4)
        files[f"etlexpmx_{p:04}.xml"] = (
            f'<?xml version="1.0"?><OMeS xmlns="pm/cnf_lte_nsn.7.0.xsd">'
            f'<PMSetup startTime="{start:%FT%T}.000-04:00:00"'
            f' interval="{data.minutes}">{"".join(results)}</PMSetup></OMeS>'
        ).encode()
    return files


MARKING = (
    huawei_report,
    huawei_workbook,
    huawei_northbound,
    eniq,
    ts_32435,
    ts_32435_lists,
    ts_28532,
    mdc,
)
FORMATS = (*MARKING, huawei_query, huawei_chinese, nokia, zte, omes)


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder
