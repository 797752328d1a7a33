"""A table's rows, read in shards on the cluster where that ends as reading in order would."""

from collections.abc import Callable
from functools import partial

from kpiwatch.errors import InputError
from kpiwatch.ingest.descriptions import REPEAT
from kpiwatch.ingest.row_reader import Found, RowReader
from kpiwatch.ingest.table import Batches
from kpiwatch.resources import resources


class Begun:
    """The workers, if there are any, start on the `shards` at once."""

    def __init__(self, reader: RowReader) -> None:
        self.reader, cluster = reader, resources().cluster
        self.shards: list[Callable[[], Found | None]] = []
        numbers_repeats = REPEAT in reader.found.rows.descriptions.columns
        if cluster and not numbers_repeats and (shards := reader.table.shards()):
            self.shards += cluster.send(partial(_read_shard, reader.afresh()), shards)

    def complete(self) -> None:
        outcomes = [outcome() for outcome in self.shards]
        sound = [each for each in outcomes if each]
        if sound and len(sound) == len(outcomes) and self._numbers_agree(sound):
            for each in sound:
                self.reader.adopt(each)
        else:  # in order, it may end otherwise, if only in a better message
            self.reader.read(self.reader.table.batches)

    def _numbers_agree(self, shards: list[Found]) -> bool:
        own = self.reader.found
        # Once such a file has shown text, `1.234` further on is doubted.
        is_undecided = self.reader.table.separator == ";" and not own.numerals.decimal
        if is_undecided and any(each.numerals.has_read_text for each in shards):
            return False
        return len({each.numerals.decimal or "point" for each in (own, *shards)}) == 1


def _read_shard(like: RowReader, shard: Batches) -> Found | None:
    reader = like.afresh()
    try:
        reader.read(shard)
    except InputError:
        return None
    return reader.found
