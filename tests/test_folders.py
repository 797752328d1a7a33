from pathlib import Path

import pytest

from kpiwatch.errors import InputError
from kpiwatch.folders import replace_folder

OWNED = ("a", "b", "stale")
EARLIER = {"a": "old", "stale": "old", "mine": "keep"}


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def write_run(out, failure=None):
    with replace_folder(out, OWNED) as staging:
        (staging / "a").write_text("new")
        (staging / "b").write_text("new")
        if failure:
            raise failure


@pytest.fixture
def used_folder(tmp_path):
    for name, text in EARLIER.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_a_new_folder_is_made_with_its_parents_and_ordinary_permissions(tmp_path):
    out = tmp_path / "runs" / "today"
    write_run(out)
    assert contents(out) == {"a": "new", "b": "new"}
    assert list(tmp_path.iterdir()) == [out.parent]
    assert out.stat().st_mode == out.parent.stat().st_mode


def test_stale_files_go_and_the_users_stay(used_folder):
    write_run(used_folder)
    assert contents(used_folder) == {"a": "new", "b": "new", "mine": "keep"}


def test_a_failed_run_makes_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write_run(tmp_path / "runs" / "today", KeyboardInterrupt)
    assert contents(tmp_path) == {}


def test_a_failed_run_leaves_the_earlier_one(used_folder):
    with pytest.raises(KeyboardInterrupt):
        write_run(used_folder, KeyboardInterrupt)
    assert contents(used_folder) == EARLIER


@pytest.mark.parametrize("failing_move", range(4))
def test_a_failure_while_moving_is_undone(used_folder, monkeypatch, failing_move):
    rename, moves = Path.rename, iter(range(100))

    def unreliable_rename(source, destination):
        if next(moves) == failing_move:
            raise PermissionError("open in a spreadsheet")
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", unreliable_rename)
    with pytest.raises(PermissionError):
        write_run(used_folder)
    assert contents(used_folder) == EARLIER


@pytest.mark.parametrize("name", ["mine", "mine/below", "x" * 300])
def test_an_unusable_place_is_refused_on_entry(used_folder, name):
    with pytest.raises(InputError), replace_folder(used_folder / name, OWNED):
        pytest.fail("the work began")
    assert contents(used_folder) == EARLIER


def test_a_folder_with_an_owned_name_is_not_deleted(tmp_path):
    (tmp_path / "stale").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        write_run(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["stale"]
