"""One pass over a file of each dialect. No DTD is loaded, and no entity is expanded."""

import json
import re
from collections.abc import Callable, Generator, Iterator
from functools import lru_cache
from typing import IO, Any

from lxml import etree

from kpiwatch.ingest import objects
from kpiwatch.ingest.archives import DamagedError
from kpiwatch.ingest.pm_xml.passage import Census, FlawError, Passage, Selection, stamp_of
from kpiwatch.ingest.table import NoKpisError

type Element = etree._Element
_ROOT = re.compile(r"<(?:[\w.-]+:)?(measCollecFile|measDataFile|mdc|OMeS)[\s/>]")
_HEAD_BYTES = 8_192
_HELD_VALUES = 20_000  # then what has been read of a long block is let go


def passages(
    name: str, stream: IO[bytes], selection: Selection, census: Census
) -> Iterator[Passage]:
    """Also those without a line, so that a caller can stop at any time."""
    start = stream.read(_HEAD_BYTES)
    stream.seek(0)
    if not start.strip():
        raise DamagedError(name, "it is empty", "Fetch it again")
    head = start.decode(json.detect_encoding(start), "replace")
    if not (root := _ROOT.search(head)):
        fix = "Give TS 32.435, TS 28.532, mdc or OMeS files, or export a table"
        raise NoKpisError(name, "it is not a performance file in XML", fix)
    if "<!ENTITY" in head:
        raise DamagedError(name, "it declares entities, which are never expanded", "Remove them")
    dialect = (_Omes if root[1] == "OMeS" else _ThreeGpp)(selection, census)
    ended = etree.iterparse(
        stream,
        tag=[f"{{*}}{tag}" for tag in dialect.TAGS],
        load_dtd=False,
        no_network=True,
        resolve_entities=False,
        remove_blank_text=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        yield from dialect.read(ended)
    except etree.XMLSyntaxError as error:
        cause = f"its XML is broken or cut off at line {error.lineno or 1:,}"
        raise DamagedError(name, cause, "Fetch it again") from None


def _without_namespace(tag: object) -> str:
    return tag.rpartition("}")[2] if isinstance(tag, str) else ""


_local: Callable[[Any], str] = lru_cache(maxsize=65_536)(_without_namespace)


def _texts(element: Element) -> dict[str, str]:
    return {_local(child.tag): (child.text or "").strip() for child in element}


def _let_go(element: Element) -> None:
    """The parser may still need the element itself, but not what came before it."""
    element.clear()
    if (parent := element.getparent()) is not None:
        del parent[: parent.index(element)]


class _Dialect:
    def __init__(self, selection: Selection, census: Census) -> None:
        self._selection, self._census = selection, census

    def _takes(self, kind: str, counters: tuple[str, ...]) -> bool:
        self._census.counters[kind, counters] = None
        return self._selection.takes(kind) and bool(self._selection.columns(counters))


class _ThreeGpp(_Dialect):
    """The three forms differ in their names, and hardly in their shape."""

    _ROWS, _BLOCKS = ("measValue", "mv"), ("measInfo", "mi")
    TAGS = (*_ROWS, *_BLOCKS, "measData", "md", "fileHeader", "mfh")

    _prefix = _sender = _node = ""
    _data: Element | None = None

    def read(self, ended: Iterator[tuple[str, Element]]) -> Iterator[Passage]:
        for _, element in ended:
            tag, parent = _local(element.tag), element.getparent()
            if tag in self._ROWS and parent is not None:
                yield from self._block(parent, element, ended)
                self._note_node(parent)
                _let_go(parent)
            elif tag in ("fileHeader", "mfh"):
                self._note_header(element)
            elif tag in self._BLOCKS:
                self._note_node(element)
                _let_go(element)
            elif parent is not None and parent.getparent() is None:
                _let_go(element)

    def _note_header(self, header: Element) -> None:
        self._prefix, self._sender = header.get("dnPrefix", ""), _texts(header).get("sn", "")
        for sender in header.iterchildren("{*}fileSender"):
            self._sender = sender.get("localDn") or sender.get("senderName") or ""

    def _note_node(self, block: Element) -> None:
        if (data := block.getparent()) is self._data or data is None:
            return
        self._data, name, label = data, "", ""
        for node in block.itersiblings(
            "{*}managedElement", "{*}measEntity", "{*}neid", preceding=True
        ):
            texts = _texts(node)
            name = node.get("localDn") or texts.get("nedn", "")
            label = node.get("userLabel") or texts.get("neun", "")
        self._node = objects.node_text(self._prefix, name, label, self._sender)

    def _block(
        self, block: Element, row: Element, ended: Iterator[tuple[str, Element]]
    ) -> Iterator[Passage]:
        """From its first row to its end."""
        self._note_node(block)
        try:
            passage, positions = self._opening(block)
        except FlawError as flaw:
            self._census.flaws[f"left out a block, as {flaw}"] += 1
            while (row := next(ended)[1]) is not block:
                _let_go(row)
            return
        width, tag, values = len(passage.counters), row.tag, self._census.values
        held, last_key, kind, is_taken = 0, None, "", False
        while row is not block:
            name = row.get("measObjLdn") or (row.findtext("{*}moid") or "")
            # Taking a name apart costs more than reading its row.
            if (key := name[name.rfind(",") + 1 :].rpartition("=")[0] or name) != last_key:
                last_key, kind = key, objects.parse(name, self._node).kind
                is_taken = self._takes(kind, passage.counters)
            try:
                if is_taken and row.tag == tag:
                    passage.add(name, *_values(row, passage, positions))
                values[kind] += width
            except FlawError as flaw:
                self._census.flaws[f"left out an object's values, as {flaw}"] += 1
            if (held := held + width + 1) > _HELD_VALUES:
                _let_go(row)
                yield passage
                held, passage = 0, Passage(passage.node, passage.stamp, passage.counters)
            row = next(ended)[1]
        yield passage

    def _opening(self, block: Element) -> tuple[Passage, list[str | None]]:
        time = duration = None
        counters: list[str] = []
        positions: list[str | None] = []
        for child in block:
            if (tag := _local(child.tag)) in ("measType", "mt"):
                counters.append((child.text or "").strip())
                positions.append(child.get("p"))
            elif tag in self._ROWS:
                break
            elif tag == "measTypes":
                counters += (child.text or "").split()
            elif tag == "granPeriod":
                time, duration = child.get("endTime"), child.get("duration")
            elif tag == "mts":
                time = child.text
            elif tag == "gp":
                duration = f"PT{(child.text or '').strip()}S"
        if not counters:
            raise FlawError("it names no counter")
        if any(positions) and len(set(positions)) < len(positions):
            raise FlawError("two of its counters have the same position")
        passage = Passage(self._node, stamp_of(time, duration, "end"), tuple(counters))
        return passage, positions or [None] * len(counters)


def _values(row: Element, passage: Passage, positions: list[str | None]) -> tuple[str, bool]:
    """The row's line, and whether it is suspect."""
    cells, is_suspect = row[:], False
    if cells and _local(cells[-1].tag) in ("suspect", "sf"):
        is_suspect = (cells.pop().text or "").strip().lower() in ("true", "1")
    if cells and _local(cells[0].tag) == "moid":
        del cells[0]
    if len(cells) == 1 and _local(cells[0].tag) == "measResults":
        return passage.line_of_list(cells[0].text or ""), is_suspect
    texts, stated = [cell.text for cell in cells], [cell.get("p") for cell in cells]
    if stated != positions and (any(stated) or not cells):
        numbered = [p or str(at) for at, p in enumerate(positions, 1)]
        by_position = dict(zip(stated, texts, strict=True))
        if len(by_position) < len(texts) or by_position.keys() - numbered:
            raise FlawError("their positions are not those of its counters")
        texts = [by_position.get(position) for position in numbered]
    return passage.line_of(texts), is_suspect


class _Omes(_Dialect):
    """Each result names its own counters, and may leave some out."""

    TAGS = ("PMMOResult", "PMSetup")

    def __init__(self, selection: Selection, census: Census) -> None:
        super().__init__(selection, census)
        self._open: dict[str, Passage] = {}  # by the type of measurement
        self._tags: dict[str, tuple[list[object], tuple[str, ...]]] = {}

    def read(self, ended: Iterator[tuple[str, Element]]) -> Iterator[Passage]:
        held = 0
        for _, element in ended:
            setup, is_result = element.getparent(), _local(element.tag) == "PMMOResult"
            if is_result and setup is not None:
                try:
                    held += 1 + (yield from self._result(element, setup))
                except FlawError as flaw:
                    self._census.flaws[f"left out a block, as {flaw}"] += 1
            if held > _HELD_VALUES or not is_result:
                _let_go(element)
                yield from self._open.values()
                held, self._open = 0, {}

    def _result(self, result: Element, setup: Element) -> Generator[Passage, None, int]:
        stamp = stamp_of(setup.get("startTime"), f"PT{setup.get('interval')}M", "start")
        paths, targets, values = [], [], 0
        for child in result:
            if (measurement := child.get("measurementType")) is not None:
                targets.append((measurement, child[:]))
            elif _local(child.tag) == "MO":
                paths.append("/".join([(part.text or "").strip() for part in child]))
        if not (name := objects.ALSO.join(paths)):
            raise FlawError("it names no object")
        kind = objects.parse(name).kind
        for measurement, cells in targets:
            tags: list[object] = [cell.tag for cell in cells]
            known, counters = self._tags.get(measurement, ([], ()))
            if tags != known and (new := set(tags).difference(known)):
                known = known + [tag for tag in dict.fromkeys(tags) if tag in new]
                self._tags[measurement] = known, (counters := tuple(map(_local, known)))
            passage = self._open.get(measurement)
            if passage is None or passage.counters is not counters or passage.stamp != stamp:
                yield from filter(None, [passage])
                passage = self._open[measurement] = Passage("", stamp, counters)
            values += len(counters)
            self._census.values[kind] += len(tags)
            if tags and self._takes(kind, counters):
                texts = [cell.text for cell in cells]
                if tags != known:
                    texts = list(map(dict(zip(tags, texts, strict=True)).get, known))
                passage.add(name, passage.line_of(texts), False)
        return values
