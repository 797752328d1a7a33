"""From a TOML file and options to settings, or to a message that names the key."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kpiwatch.errors import InputError
from kpiwatch.settings.whole import Settings


def load_settings(config: str | Path | None = None, **overrides: Any) -> Settings:
    """Read the TOML file, if any, and lay over it the overrides that are not None.

    A dictionary overrides single keys of its table: `read={"time_column": "DT"}`.
    """
    values = _read_toml(Path(config)) if config else {}
    for key, value in overrides.items():
        if isinstance(value, dict) and isinstance(values.get(key, {}), dict):
            given = {name: item for name, item in value.items() if item is not None}
            values[key] = values.get(key, {}) | given
        elif value is not None:
            values[key] = value
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"])
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            problem = "there is no such setting"
        raise InputError(
            config or "options", f"{key}: {problem}", "Correct it; see docs/settings.md"
        ) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(path, f"cannot be read ({error})", "Give a TOML file in UTF-8") from None
    keys = {"training": "checkpoints", "neighbours": "file", "read": "aliases", "monitor": "model"}
    nested = ((values.get(table), key) for table, key in keys.items())
    for table, key in ((values, "elements"), (values, "maintenance"), *nested):
        if isinstance(table, dict) and isinstance(table.get(key), str):
            table[key] = path.parent / table[key]
    return values
