import polars as pl
import pytest
from typer.testing import CliRunner

from agent.cli import app
from connectors.errors import InputError
from tests.connectors.files.samples import HEADER, ORDERS


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*options, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(text, encoding="utf-8")
        arguments = ["panel", *(f"{name}.csv" for name in files), *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return run


def test_overlapping_orders_and_costs_make_one_panel_that_reads_back(run):
    result = run(march=ORDERS, again=ORDERS, costs="sku,cost\n007,400\n")
    assert "Left out 2: repeated in another part or file." in result.stderr
    panel = pl.read_csv("panel.csv", schema_overrides={"sku": str})
    assert panel.filter(pl.col("units") > 0).select("sku", "units", "unit_cost").rows() == [
        ("007", 2, 400),
        ("Cốc đỏ", 1, None),
    ]
    run("panel.csv", "--out", "again.parquet")
    assert pl.read_parquet("again.parquet")["sku"].equals(panel["sku"])


def test_costs_must_be_in_the_orders_currency_and_unmatched_codes_are_named(run):
    assert "lacks: 2, such as '007'" in run(orders=ORDERS, costs="sku,cost\n7,400\n").stderr
    with pytest.raises(InputError, match=r"orders\.csv and costs\.csv: the currencies are mixed"):
        run(orders=ORDERS.replace("price", "price (THB)"), costs="sku,cost (CNY)\n007,80\n")


def test_options_settle_what_the_file_cannot(run):
    typed = HEADER.replace("sku", "Code") + "1,03/04/2026,A,1,18.000\n"
    run("--map", "sku=Code", "--date-order", "dmy", "--decimal", ",", typed=typed)
    assert pl.read_csv("panel.csv").select("date", "price").rows() == [("2026-04-03", 18000)]


def test_each_shop_in_a_file_gets_its_own_rows(run):
    run(stores=HEADER.strip() + ",shop\n1,2026-03-01,A,1,5,north\n1,2026-03-01,A,2,6,south\n")
    assert pl.read_csv("panel.csv").select("shop", "price").rows() == [("north", 5), ("south", 6)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--out", "orders.csv"], "would overwrite an input"),
        (["--out", "no/panel.csv"], "folder no does not exist"),
        (["--out", "panel.pdf"], "End the name in"),
        (["--map", "sku"], "NAME=HEADER"),
        (["--timezone", "Bangkok"], "not a time zone"),
        (["absent.csv"], "does not exist"),
    ],
)
def test_a_slip_gets_one_message_and_writes_nothing(run, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        run(*options, orders=ORDERS)
    assert [file.read_text("utf-8") for file in tmp_path.iterdir()] == [ORDERS]
