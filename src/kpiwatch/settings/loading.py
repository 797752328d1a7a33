"""From a TOML file and options to settings, or to a message that names the key."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kpiwatch.errors import InputError
from kpiwatch.settings.whole import Settings

_LONGEST_NAME = 60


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
        first, fix = error.errors()[0], "Correct it"
        key, problem = key_and_problem(first)
        if first["type"] == "tuple_type":
            problem = "it must be a list"
            fix = f"Write [[{key}]]" if isinstance(first["input"], dict) else "Put it in brackets"
        elif first["type"] == "extra_forbidden":
            problem = "there is no such setting"
            fix = f"Perhaps {meant} is meant" if (meant := _nearest_key(key)) else fix
        cause, page = f"{key}: {problem}", "monitor" if key.startswith("monitor.") else "settings"
        raise InputError(config or "options", cause, f"{fix}; see docs/{page}.md") from None


def key_and_problem(error: Mapping[str, Any]) -> tuple[str, str]:
    """Of one of pydantic's errors: the dotted key, and what is wrong with its value."""
    key = ".".join(str(part)[:_LONGEST_NAME] for part in error["loc"])
    return key, error["msg"].removeprefix("Value error, ")


def _nearest_key(unknown: str) -> str | None:
    """One that is spelt nearly so, or that has this name in another table."""
    defaults = Settings().model_dump()
    tables = {name: table for name, table in defaults.items() if isinstance(table, dict)}
    keys = [*defaults, *(f"{name}.{key}" for name, table in tables.items() for key in table)]
    moved = [key for key in keys if key.rpartition(".")[2] == unknown.rpartition(".")[2]]
    return " or ".join(moved or get_close_matches(unknown, keys, 1, cutoff=0.85)) or None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})", "Check the path") from None
    except UnicodeError:
        raise InputError(path, "is not in UTF-8", "Save it so") from None
    except (ValueError, RecursionError) as error:
        raise InputError(path, f"is not valid TOML: {error}", "Correct it") from None
    keys = {"training": "checkpoints", "neighbours": "file", "read": "aliases", "monitor": "model"}
    nested = ((values.get(table), key) for table, key in keys.items())
    for table, key in ((values, "elements"), (values, "maintenance"), *nested):
        if isinstance(table, dict) and isinstance(table.get(key), str):
            table[key] = path.parent / table[key]
    return values
