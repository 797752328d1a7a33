"""What the command line passes on, and how it shows a result."""

from unittest.mock import Mock

import pytest

import kpiwatch
from kpiwatch.settings import ReadSettings, Settings, load_settings
from tests.report.results import incident, result, varied_result


@pytest.fixture
def detect(monkeypatch):
    stand_in = Mock(return_value=result())
    monkeypatch.setattr(kpiwatch, "detect", stand_in)
    return stand_in


def settings_given_to(detect):
    given = detect.call_args.kwargs
    overrides = {name: given[name] for name in Settings.model_fields if name in given}
    return load_settings(given["config"], **overrides)


def test_options_left_out_set_nothing(cli, detect):
    assert cli("detect", "a.csv", "2024", "[ab].csv", "--out", "run").status == 0
    assert detect.call_args.args == (["a.csv", "2024", "[ab].csv"],)
    assert settings_given_to(detect).model_fields_set == set()


def test_options_override_the_config_key_by_key(cli, detect, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text(
        'timezone = "Asia/Tokyo"\nfalse_incidents_per_day = 2\n'
        '[read]\ntime_column = "T"\nsite_column = "S"\nelement_from_file = true'
    )
    options = "--false-incidents-per-day 0.5 --detector seasonal --time-column 2024"
    repeated = "--element-columns Site --element-columns Cell"
    cli("detect", *f"{options} {repeated} a.csv --out run --config".split(), config)
    assert settings_given_to(detect) == Settings(
        timezone="Asia/Tokyo",
        false_incidents_per_day=0.5,
        detectors=("seasonal",),
        read=ReadSettings(
            time_column="2024",
            site_column="S",
            element_from_file=True,
            element_columns=("Site", "Cell"),
        ),
    )


@pytest.mark.parametrize(
    ("flag", "value"),
    [("--keep-from", "2024"), ("--separator", ";"), ("--time-format", "%d.%m.%Y %H")],
)
def test_text_reaches_the_reader_as_typed(cli, detect, flag, value):
    cli("detect", "a.csv", "--out", "run", flag, value)
    assert list(detect.call_args.kwargs["read"].values()) == [value]


@pytest.mark.parametrize("command", ["detect", "fit", "inspect"])
def test_every_reading_setting_is_a_flag(cli, command):
    words = cli(command, "--help").out.split()
    assert {"--" + name.replace("_", "-") for name in ReadSettings.model_fields} <= set(words)


def test_a_run_ends_with_its_guesses_its_top_incidents_and_the_report(cli, detect, tmp_path):
    detect.return_value = varied_result()
    lines = cli("detect", "a.csv", "--out", tmp_path).out.splitlines()
    assert "  - The time column is 'Start Time'." in lines
    assert "4 incidents: 1 critical, 1 major, 1 minor, 1 warning" in lines
    assert " 1  critical outage      2025-03-30 00:00 to 2025-03-30 07:00" in lines
    assert lines[-1] == f"Report: {tmp_path / 'report.html'}"


def test_a_long_list_is_cut(cli, detect):
    detect.return_value = result([incident(number, 1, 2) for number in range(25)])
    out = cli("detect", "a.csv", "--out", "run").out
    assert out.count("degradation") == 10
    assert "15 more incidents" in out


@pytest.mark.parametrize("on_a_terminal", [False, True])
def test_names_are_neither_markup_nor_escapes(cli, detect, monkeypatch, on_a_terminal):
    if on_a_terminal:
        monkeypatch.setenv("FORCE_COLOR", "1")
    name = "[/red]:smile:\x1b]0;title\x07\x9b2J\r\u202e"
    detect.return_value = result([incident(1, 1, 2, [name])], notes=(name,))
    out = cli("detect", "a.csv", "--out", "run").out
    assert out.count(r"[/red]:smile:\x1b]0;title\x07\x9b2J\r\u202e") == 2
    assert ("\x1b" in out) == on_a_terminal


def test_progress_in_a_log_is_one_line_a_stage(cli, detect):
    def work(data, progress, **_):
        for stage in ("Learning", "Judging"):
            for done in range(5):
                progress(stage, done, 5)
        return result()

    detect.side_effect = work
    assert cli("detect", "a.csv", "--out", "run").err == "Learning\nJudging\n"
