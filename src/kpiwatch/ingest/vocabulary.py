"""The words that head columns, without spaces, accents, or words such as `name` and `id`."""

# Within a meaning, an earlier word is preferred to a later one.
WORDS = {
    "element": "element cell eutrancell eutrancellfdd eutrancelltdd nrcell nrcelldu nrcellcu "
    "utrancell lncel nrcel wcel celda cellule celula cella zelle hucre 小区 сота "
    "ecgi ncgi cgi eci nci ci object objeto objet objekt 对象 测量对象 объект measobjldn dn mo "
    "unique series entity item host hostname server machine device instance gateway gw router nf",
    "site": "site sitio sito standort enodeb enb gnodeb gnb nodeb erbs lnbts nrbts mrbts wbts "
    "bts basestation station 基站 站点 站 базоваястанция enodebfunction gnodebfunction "
    "mecontext managedelement networkelement ne 网元 node nodo",
    "sector": "sector secteur setor sektor 扇区 сектор",
    "area": "area cluster district city ciudad ville cidade stadt 区县 城市 地市 город "
    "region regiao 区域 регион market zone zona province provincia county rnc bsc controller "
    "tac lac subnetwork subnet 子网",
    "band": "band banda bande 频段 диапазон frequencyband freqband layer carrier earfcn dlearfcn "
    "earfcndl downlinkearfcn arfcn arfcndl dlarfcn uarfcn ssbarfcn channel channelnumber "
    "dlchannel canal 频点 下行频点 frequency",
    "latitude": "latitude lat latitud breite breitengrad 纬度 широта",
    "longitude": "longitude lon lng long longitud lange langengrad 经度 долгота",
    "azimuth": "azimuth azimut azimute azi az bearing orientation 方位角 方向角 азимут",
    "start": "start starttime startdate begin begintime from since periodstart periodstarttime "
    "inicio horainicio fechainicio debut heuredebut datedebut beginn startzeit 开始时间 起始时间 "
    "начало времяначала",
    "end": "end endtime enddate stop stoptime to until finish periodend periodendtime "
    "horafin fechafin heurefin datefin ende endzeit 结束时间 окончание времяокончания",
    "time": "time timestamp datetime date resulttime dt ds ts t day epoch unixtime fecha datum "
    "zeit 时间 日期 结果时间 дата время",
    "hour": "hour hr hh hourofday timeofday hora heure stunde uhrzeit 小时 час",
    "minute": "minute",
    "period": "granularity granularityperiod periodduration period interval granularidad "
    "granularite periodo periode 周期 测量周期 粒度 查询粒度 период",
    "completeness": "integrity dataintegrity completeness datacompleteness integridad integrite "
    "integridade vollstandigkeit 完整度 完整性 数据完整度 целостность",
    "reliability": "reliability fiabilidad confiabilidad fiabilite confiabilidade "
    "zuverlassigkeit 可信度 可靠性 достоверность",
    "suspect": "suspect suspectflag dcsuspectflag issuspect",
    "kpi": "kpi metric counter indicator measure measurement variable",
    "value": "value val kpivalue metricvalue countervalue",
    "kind": "kind type category",
    "verdict": "verdict",
    "confirmed_at": "confirmedat confirmed confirmedon",
    "bookkeeping": "year month week weekday dayofweek index row unnamed0 pci physicalcell phycell "
    "物理小区 序号 timelevel rowstatus dcrelease dcsource dctimezone",
}
NAME = {"name", "nombre", "nom", "nome", "имя", "название"}
LABELS = NAME | {"id", "ids", "identifier", "identity", "uuid", "identificador", "identifiant"}
QUALIFIERS = LABELS | {"code", "no", "key", "encoded", "local", "global", "utc", "deg", "ms"}
QUALIFIERS |= {"de", "del", "la", "du", "da", "do"}
# Chinese has no spaces to find these by.
CHINESE_QUALIFIERS = {
    "名称": "name",
    "站名": "站 name",
    "标识": "id",
    "编号": "id",
    "本地": "local",
}

# What may stand before or after a word without changing its meaning, as in `E-UTRAN FDD Cell`.
_TECHNOLOGIES = "lte|nr|e?utran|geran|gsm|umts|fdd|tdd|[2-5]g|du|cu|logical"
AFFIXES = {
    "element": _TECHNOLOGIES,
    "site": _TECHNOLOGIES,
    "band": _TECHNOLOGIES + "|mhz",
    "latitude": "site|cell|antenna|enodeb|wgs84|decimal|degrees|基站|小区|天线",
    "period": "minutes?|mins?|seconds?|secs?|分钟",
}
AFFIXES["longitude"] = AFFIXES["azimuth"] = AFFIXES["latitude"]

REMARKS = {"reason", "comment", "comments", "note", "notes", "remark", "remarks"}
REMARKS |= {"description", "ticket", "label"}


def _glossary(entries: str) -> dict[str, str]:
    pairs = (entry.split(":") for entry in entries.split(","))
    return {word: english.strip() for english, words in pairs for word in words.split()}


# The words of KPIs' names, by the English word that `kpi_names` knows.
CHINESE_KPI_WORDS = _glossary(
    "success: 成功, success rate: 接通率, failure: 失败 异常 拒绝 拥塞 丢包, drop: 掉线 掉话,"
    "rate: 率 比例, attempts: 请求 尝试, count: 总次数 次数 个数, setup: 建立, connection: 连接,"
    "release: 释放, handover: 切换, users: 用户数, traffic: 流量 业务量 话务量 吞吐量,"
    "throughput: 速率 吞吐率, availability: 可用率, unavailable: 不可用 退服, duration: 时长,"
    "utilisation rate: 利用率, interference: 干扰, delay: 时延, dl: 下行, ul: 上行, avg: 平均,"
    "max: 最大"
)
OTHER_KPI_WORDS = _glossary(
    "success: exito exitos exitosos succes reussite sucesso accesibilidad acessibilidade,"
    "failure: fallo fallos fallas echec echecs falha falhas caida caidas queda quedas coupure,"
    "rate: tasa taux taxa, attempts: intentos tentatives tentativas,"
    "users: usuarios utilisateurs, traffic: trafico trafic trafego volumen трафик,"
    "availability: disponibilidad disponibilite disponibilidade доступность, throughput: debit"
)
