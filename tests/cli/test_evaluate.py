import json

import polars as pl
import pytest


def test_a_wide_table_in_two_files_scores_a_run_with_kpi_scores(cli, tmp_path):
    assert cli("simulate", "--out", tmp_path, "--cells", 6, "--days", 21).status == 0
    run, files = tmp_path / "run", [tmp_path / "early.csv", tmp_path / "late.csv"]
    assert cli("detect", tmp_path / "kpis.parquet", "--out", run, "--kpi-scores").status == 0
    flags = pl.read_parquet(run / "kpi_scores.parquet")
    own = flags.pivot("kpi", index=["time", "element"], values="flagged").sort("time")
    own[: own.height // 2].write_csv(files[0])
    own[own.height // 2 :].write_csv(files[1])

    found = json.loads(cli("evaluate", run, "--labels", *files, "--json").out)["flags"]
    (scores,) = found["run"].values()
    assert [s["f1"] for row in scores.values() for s in row.values()] == pytest.approx([1] * 9)
    text = cli("evaluate", run, "--labels", files[0], "--labels", files[1]).out
    assert text.count("1.000 1.000 1.000") == 9
    assert f"{found['random']['affiliation']['micro']['f1']:.3f}" in text
    assert "no row for" in cli("evaluate", run, "--labels", files[0]).out

    (run / "kpi_scores.parquet").unlink()
    assert "--kpi-scores" in cli("evaluate", run, "--labels", *files).out
