"""What a KPI's name says about it. Its values are weighed in `roles`."""

import re
from dataclasses import dataclass

from kpiwatch.ingest import headings, vocabulary
from kpiwatch.settings import Direction, Role

# Vendors spell one idea in many ways. A word that stands for two ideas is listed under both.
_SPELLINGS = {
    "success": "succ suc success successes successful succeeded accept accepts accepted complete"
    " completed completion sr ssr cssr hosr hsr asr accessibility retainability",
    "failure": "fail fails failed failure failures fr unsucc unsuccessful drop drops dropped dr cdr"
    " dcr abnorm abnormal abn rej reject rejects rejected rejection rejections timeout timeouts"
    " err error errors bler ber fer loss lost plr discard discards discarded blocked blocking"
    " cong congestion rlf retrans retransmission retransmissions retx",
    "ratio": "rate ratio pct percent percentage perc share fraction sr ssr cssr hosr hsr asr fr dr"
    " cdr dcr bler ber fer plr accessibility retainability",
    "retainability": "retainability",
    "percent": "pct percent percentage perc",
    "attempt": "att atts attempt attempts attempted req reqs request requests",
    "users": "user users usr ue ues subscriber subscribers subs",
    "session": "conn connections connected session sessions bearers rel release releases"
    " setups handovers registrations attaches",
    "available": "avail availability available ava uptime",
    "unavailable": "unavail unavailability unavailable downtime outage",
    "resource": "prb prbs rb rbs cce cpu memory mem tch sdcch channel channels disk power",
    "used": "used use usage util utilisation utilization utl load occupancy",
    "traffic": "traffic traf volume vol byte bytes octet octets bit bits payload erl erlang"
    " erlangs call calls kb mb gb tb kbyte mbyte gbyte kbytes mbytes gbytes kbit mbit packets pkts",
    "throughput": "throughput thp thrp thr thpt tput thrput thruput tp speed bitrate bps"
    " kbps mbps gbps",
    "signal": "cqi sinr snr rsrp rsrq rscp ecno mcs mos",
    "interference": "interference interf rssi rtwp noise",
    "delay": "latency lat delay rtt jitter",
    "duration": "time downtime dur duration sec secs seconds minutes ms",
    "setup": "setup est estab establish establishment stp",
    "reporter": "reporters reporting elements apns",
    "filler": "pm l vs num number nbr no of total tot sum count cnt lte 4 g nr 5 none",
}
_IDEAS = {idea: frozenset(words.split()) for idea, words in _SPELLINGS.items()}
_NOT_THE_SUBJECT = frozenset().union(
    *(_IDEAS[idea] for idea in ("success", "failure", "ratio", "attempt", "filler"))
)
_OF_REPORTERS = _IDEAS["reporter"] | {"n", "network", "element", "nodes", "gateways"}
_STEP_OF_A_PROCEDURE = frozenset({"setup", "conn", "connection", "rel", "release", "releases"})

_REWRITES = (
    (re.compile(r"e[-_ ]?rab", re.IGNORECASE), " erab "),
    (re.compile(r"%"), " pct "),
    (re.compile(r"(bit|byte|[kmg]b)s?/s(ec)?\b|\b(bit|data)[-_ ]rate", re.IGNORECASE), " bps "),
    (re.compile(r"down[-_ ]?time", re.IGNORECASE), " downtime "),
    (re.compile(r"time[-_ ]?out", re.IGNORECASE), " timeout"),
    (re.compile(r"(?<=[a-z]{3})(succ|req|fail)(?![a-z])"), r" \1"),  # Open5GS: reginitreq
    (re.compile(r"(response|setup)[-_ ]?time", re.IGNORECASE), r" \1 delay "),
    (re.compile(r"apns\b|apn[ _]?count", re.IGNORECASE), " apns "),
    (re.compile(r"HOSR"), " HO SR "),
    (re.compile(r"(UE|PRB|RB)s(?![a-z])"), r" \1 "),
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")
_SAME_WORD = dict.fromkeys(_IDEAS["setup"], "setup") | {"handover": "ho", "handovers": "ho"}
_TOO_COMMON = {"lat", "mem", "use"}  # as in "latest", "member" and "house"
# Databases keep Ericsson's names in one case, as in `pmrrcconnestabsucc`.
_FRAGMENTS = (
    "no dl ul rrc rab ho cell data avg max volte pm pms sig init added enb mme act exe prep lte"
    " intraf interf pdcp drb lasttti auto man reatt lev level sum samp normal mac endc sgnb menb"
)
_FOREIGN = re.compile("|".join(sorted(vocabulary.CHINESE_KPI_WORDS, key=len, reverse=True)))
_KNOWN = frozenset(_FRAGMENTS.split()).union(
    *(words - _TOO_COMMON for idea, words in _IDEAS.items() if idea != "filler")
)
_LONGEST = max(map(len, _KNOWN))


def _parts(word: str) -> list[str]:
    """`dlthp` and `RRCSR` have nothing between their words. Split only if every part is known."""
    if len(word) > 3 * _LONGEST:
        return [word]
    splits: dict[int, list[str]] = {0: []}
    for stop in range(1, len(word) + 1):
        for start in range(max(0, stop - _LONGEST), stop):
            if start in splits and word[start:stop] in _KNOWN:
                splits[stop] = [*splits[start], word[start:stop]]
                break
    return splits.get(len(word), [word])


@dataclass(frozen=True)
class KpiName:
    """A name taken apart: the ideas that it mentions, and the procedure that it is about."""

    ideas: frozenset[str]
    subject: frozenset[str]

    @classmethod
    def parse(cls, name: str) -> KpiName:
        name = _FOREIGN.sub(lambda word: f" {vocabulary.CHINESE_KPI_WORDS[word[0]]} ", name)
        name = headings.without_accents(name)
        for pattern, replacement in _REWRITES:
            name = pattern.sub(replacement, name)
        words = {*_parts(word.lower()) for word in _WORD.findall(name)}
        words = {vocabulary.OTHER_KPI_WORDS.get(word, word) for word in words}
        ideas = frozenset(idea for idea, spellings in _IDEAS.items() if words & spellings)
        subject = frozenset(_SAME_WORD.get(word, word) for word in words - _NOT_THE_SUBJECT)
        return cls(ideas, subject)

    @property
    def broad_subject(self) -> frozenset[str]:
        """The subject by which `RRC_SR` and `rrc_setup_attempts` belong together."""
        return self.subject - _STEP_OF_A_PROCEDURE

    def says(self, *any_of: str) -> bool:
        return not self.ideas.isdisjoint(any_of)

    def suggestion(self) -> tuple[Role, Direction | None]:
        """The role, and the bad direction where it is not the role's usual one.

        The order matters: `packet_loss` counts failures, though it mentions packets.
        """
        if self.says("reporter") and self.subject <= _OF_REPORTERS:
            return Role.REPORTERS, None
        if self.says("delay"):
            return Role.UNKNOWN, Direction.HIGH
        if self.says("unavailable"):
            return Role.AVAILABILITY, Direction.HIGH
        if self.says("interference") or (self.says("signal") and self.subject & {"bad", "poor"}):
            return Role.RADIO_QUALITY, Direction.HIGH
        if self.says("failure"):
            return Role.FAILURE_RATIO if self.says("ratio") else Role.FAILURE_COUNT, None
        return self._role_that_is_bad_when_low(), None

    def _role_that_is_bad_when_low(self) -> Role:
        if self.says("duration") and not self.says("ratio"):
            return Role.UNKNOWN  # `L.Thrp.Time.DL` is an ingredient of a KPI, with no bad side
        if self.says("success"):
            return Role.SUCCESS_RATIO if self.says("ratio") else Role.SUCCESS_COUNT
        if self.says("available"):
            return Role.UNKNOWN if self.says("resource") else Role.AVAILABILITY
        if self.says("signal"):
            return Role.RADIO_QUALITY
        if self.says("throughput"):
            is_volume = not self.subject.isdisjoint({"vol", "volume", "bits", "bytes", "traffic"})
            return Role.TRAFFIC if is_volume else Role.THROUGHPUT  # as in `pmPdcpThpVolDl`
        if self.says("attempt"):
            return Role.LOAD
        if self.says("traffic") and not self.counts_users:
            return Role.TRAFFIC
        if self.says("users", "session", "used") or self.is_share_of_resource:
            return Role.LOAD
        return Role.UNKNOWN

    @property
    def is_share_of_resource(self) -> bool:
        """`cpu_pct` is a utilisation without saying so."""
        return self.says("resource") and self.says("ratio") and not self.subject & {"free", "idle"}

    @property
    def counts_users(self) -> bool:
        """True of `L.Traffic.User.Avg`, and not of `user_data_volume`."""
        about_data = (self.subject - {"traffic"}) & (_IDEAS["traffic"] | {"data", "plane"})
        return self.says("users") and not about_data
