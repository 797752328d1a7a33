"""The files that a run leaves behind."""

from kpiwatch.report.outputs import OUTPUT_FILES, write_outputs

__all__ = ["OUTPUT_FILES", "write_outputs"]
