import pytest

from kpiwatch import InputError
from kpiwatch.settings import load_settings


def test_options_win_over_the_file_key_by_key(tmp_path):
    config = tmp_path / "kpiwatch.toml"
    config.write_text(
        'timezone = "Asia/Tokyo"\ncountry = "jp"\nelements = "cells.csv"\n'
        '[read]\ntime_column = "DT"\nelement_columns = ["NE"]\n'
    )
    read = {"time_column": "Start", "element_columns": None}
    settings = load_settings(config, timezone="UTC", country=None, read=read)
    assert (settings.timezone, settings.country) == ("UTC", "JP")
    assert (settings.read.time_column, settings.read.element_columns) == ("Start", ("NE",))
    assert settings.elements == tmp_path / "cells.csv"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("timezon = 'UTC'", "timezon: there is no such setting"),
        ("timezone = 'Mars/Olympus'", "not a time zone"),
        ("country = 'Norway!'", "not a country code"),
        ("false_incidents_per_day = 0", "greater than 0"),
        ("false_incidents_per_day = nan", "finite"),
        ("[kpis.x]\nrole = 'trafic'", "kpis.x.role"),
        ("timezone = ", "not valid TOML"),
        ("detector = 'seasonal'", "Perhaps detectors is meant"),
        ("steps = 5", "Perhaps training.steps is meant"),
        ("[monitor]\ntimezone = 'UTC'", "Perhaps timezone is meant; see docs/monitor.md"),
        ("[monitor.webhook]\nurl = 'http://localhost'", r"Write \[\[monitor.webhook]]"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=f"bad.toml: .*{message}"):
        load_settings(tmp_path / "bad.toml")
