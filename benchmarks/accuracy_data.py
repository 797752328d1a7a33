"""The real data sets that have labels, from when they have them, and what is measured on them."""

from datetime import date

DATA_SETS = {"servers-labelled": "kpis.csv.gz", "machines-labelled": "kpis.parquet"}
SINCE = date(2021, 1, 31)
MEASURES = ("average_precision", "event_recall", "alarm_precision", "point_precision", "alarms")
