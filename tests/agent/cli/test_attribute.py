import polars as pl
import pytest
from typer.testing import CliRunner

from agent.cli import app
from benchmarks.attribution import plant
from connectors.errors import InputError

TRUTH = plant(0, "chases sales")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRUTH.table.rename({"other": "<b>ads</b>"}).write_csv("sales.csv")

    def run(options):
        arguments = ["attribute", "sales.csv", "--outcome", "sales", *options.split()]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return run


def test_writes_effects_a_forecast_and_a_report(run, tmp_path):
    done = run("--drivers random,<b>ads</b> --lags 14 --out e.csv --report r.html --forecast-out f.csv")
    assert done.exit_code == 0
    effects = pl.read_csv("e.csv")
    assert effects.columns[:5] == ["driver", "effect", "lower", "upper", "verdict"]
    assert effects["effect"][0] == pytest.approx(TRUTH.effect, abs=0.5)
    assert effects["verdict"].to_list() == ["observed", "confounded"]
    assert pl.read_csv("f.csv")["date"][0] == "2026-01-01"
    report = (tmp_path / "r.html").read_text()
    assert str(TRUTH.changes[0]) in report
    assert "&lt;b&gt;ads" in report
    assert "<b>ads" not in report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--drivers tv", "no column 'tv'"),
        ("--drivers ,", "names no column"),
        ("--drivers random,Sales", "named twice"),
        ("--drivers date", "holds the dates"),
        ("--drivers random --randomised tv", "not one of --drivers"),
        ("--drivers random --out sales.csv", "overwrite"),
        ("--drivers random --report sales.csv", "different files"),
        ("--drivers random --report missing/r.html", "folder that exists"),
    ],
)
def test_bad_options_name_the_cause(run, options, message):
    with pytest.raises(InputError, match=message):
        run(options)
