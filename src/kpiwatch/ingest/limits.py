"""The sizes past which input is refused, and those that bound the reader's memory."""

COLUMNS = 5_000  # in one table; also the KPIs of all tables together
LINE_BYTES = 1 << 20
FILES = 500_000  # in one folder or archive
PERIODS = 3_000_000  # over five years of minutes
POINTS_PER_ELEMENT = 100_000_000  # periods x KPIs, since a block holds at least one element
SHEET_CELLS = 100_000_000  # rows x columns, since a sheet is read whole

# An export shrinks about tenfold, and rarely a hundredfold.
INFLATION = 250
INFLATION_ALLOWANCE = 32 << 20  # bytes that any archive may hold, however small it is

# A grid or panel that is larger than SMALL must be at least FILLED.
SMALL_GRID, FILLED_GRID = 2_000, 0.05
SMALL_PANEL, FILLED_PANEL = 20_000_000, 0.02

FORMULA_PARTS, FORMULA_DEPTH = 500, 30  # names, numbers and signs; brackets within brackets

# Of more than UNCHOSEN counters, at most CHOSEN are taken, if UNDERSTOOD have a role by name.
COUNTERS_UNCHOSEN, COUNTERS_CHOSEN, COUNTERS_UNDERSTOOD = 300, 60, 10

SAMPLE_ROWS = 2_000  # from which columns are recognised
BATCH_BYTES = 16 << 20  # of text at a time
SHARD_BATCHES = 8  # of a file that one task of a cluster reads
SMALL_FILE_BYTES = 2 << 20  # such files are read many at a time, and never on a cluster
BATCH_CELLS = 12_000_000  # of a typed table at a time
MEMORY_BYTES = 512 << 20  # each of rows and blocks; the rest goes to a temporary file
XML_MEMORY_BYTES = 16 << 20  # the same, as beside parsing XML the file costs nothing
XML_BATCH_VALUES = 500_000
