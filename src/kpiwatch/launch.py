"""Under torchrun every process does the same, and only the first writes or prints it."""

import os


def is_leader() -> bool:
    return "TORCHELASTIC_RUN_ID" not in os.environ or os.environ.get("RANK") == "0"
