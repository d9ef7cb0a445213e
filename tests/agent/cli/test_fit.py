from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from typer.testing import CliRunner

from agent.cli import app
from connectors.errors import InputError
from models.errors import NotEnoughData
from tests.models.icdn.shops import SKUS, TAKER, VICTIM, shop
from tests.servers import program

HOSTILE = "=<img src=x onerror=alert(1)>"
MODELS = ["mahcem", pytest.param("icdn", marks=pytest.mark.system)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop().with_columns(pl.col("sku").replace("S16", HOSTILE)).write_csv("sales.csv")

    def run(command, *options):
        return CliRunner().invoke(app, [command, "sales.csv", *options], catch_exceptions=False).stdout

    return run


@pytest.mark.parametrize("model", MODELS)
def test_fit_writes_a_row_for_every_sku_and_a_page_that_stands_alone(run, model):
    said = run("fit", "--model", model, "--report", "report.html")
    table = pl.read_csv("elasticities.csv")
    assert table.columns[:5] == ["shop", "sku", "elasticity", "lower", "upper"]
    assert len(table) == len(SKUS) and table["elasticity"].is_between(-2.6, -1.4).all()
    assert f"24 SKUs. The typical elasticity is {table['elasticity'].median():.2f}" in said
    page = Path("report.html").read_text(encoding="utf-8")
    assert "&lt;img src=x" in page and "<img" not in page and "://" not in page
    assert page.count('class="band"') == 12 and "No evidence" in page


@pytest.mark.system
def test_icdn_writes_the_cross_table(run):
    run("fit", "--model", "icdn", "--cross-out", "cross.parquet")
    strongest = pl.read_parquet("cross.parquet").sort("elasticity").row(-1, named=True)
    assert (strongest["sku"], strongest["other_sku"]) == (VICTIM, TAKER) and strongest["lower"] > 1


@pytest.mark.parametrize("model", MODELS)
def test_backtest_forecasts_every_later_row(run, model):
    said = run("backtest", "--from", "2025-08-26", "--model", model)
    table = pl.read_csv("forecasts.csv")
    assert table.columns == ["date", "shop", "sku", "units", "mean", "median", "lower", "upper"]
    assert table["mean"].sum() == pytest.approx(table["units"].sum(), rel=0.1)
    assert said.startswith("72 forecasts, 2025-08-26 to 2025-08-28.")


@pytest.mark.parametrize("model", ["mahcem", "icdn"])
@pytest.mark.parametrize("start", ["2024-01-01", "2026-01-01"])
def test_a_start_outside_the_data_is_told_the_dates_there_are(run, model, start):
    with pytest.raises(NotEnoughData, match="2025-01-01 to 2025-08-28"):
        run("backtest", "--from", start, "--model", model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cross-out cross.csv", "needs --model icdn"),
        ("--out sales.csv", "overwrite an input"),
        ("--model icdn --cross-out sales.csv", "overwrite an input"),
        ("--model icdn --cross-out elasticities.csv", "two outputs"),
        ("--report sales.csv", r"an \.html file"),
        ("--report nowhere/report.html", "folder that exists"),
    ],
)
def test_a_slip_in_an_output_is_refused_before_any_work(run, options, message):
    with pytest.raises(InputError, match=message):
        run("fit", *options.split())
    assert [path.name for path in Path().iterdir()] == ["sales.csv"]


@pytest.mark.system
def test_the_report_fits_a_phone_and_finds_a_sku(run):
    run("fit", "--report", "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(viewport={"width": 375, "height": 700})
        page.goto(Path("report.html").resolve().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.get_by_role("searchbox").fill("IMG")
        expect(page.locator("#skus td:first-child")).to_have_text([HOSTILE])
        browser.close()
