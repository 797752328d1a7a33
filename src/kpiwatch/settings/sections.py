"""What every table of settings has in common."""

from collections.abc import Collection, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from kpiwatch.errors import InputError


class Strict(BaseModel):
    """A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Section(Strict):
    """Its validator is built on first use, which `kpiwatch --help` does not wait for."""

    model_config = ConfigDict(defer_build=True)

    def over(self, fallback: Mapping[str, Any]) -> Self:
        """What was set here, and the fallback's values for what was not."""
        return type(self)(**{**fallback, **self.model_dump(exclude_unset=True)})

    def revised(self, stated: Self, changeable: Collection[str]) -> Self:
        """A saved model's settings, with those stated anew that can still take effect."""
        given = {name: getattr(stated, name) for name in stated.model_fields_set}
        for name in sorted(given.keys() - changeable):
            if given[name] != getattr(self, name):
                cause = f"has {name} = {getattr(self, name)!r}, and {given[name]!r} is asked for"
                raise InputError("--model", cause, "Leave out the setting or preset, or fit anew")
        return self.model_copy(update=given)
