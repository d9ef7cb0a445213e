import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from connectors.panel.aliases import Alias
from connectors.panel.identity import find_conflicts, resolve_skus
from connectors.panel.lines import merge_lines
from connectors.panel.strangers import why_another_shop
from connectors.records import Status
from tests.connectors.panel.shops import day, line, lines, steady

RED = {"product_name": "Mug", "variation_name": "Red"}


@given(st.lists(st.tuples(st.sampled_from("xyz"), st.sampled_from(list(Status))), min_size=1, max_size=6))
def test_a_line_counts_once_at_its_furthest_status_in_any_order_of_import(copies):
    merged = merge_lines(*(lines([line(0, order_id=order, status=status)]) for order, status in copies))
    furthest = dict(sorted(copies, key=lambda copy: list(Status).index(copy[1])))
    assert sorted(merged.select("order_id", "status").rows()) == sorted(furthest.items())


def test_an_older_export_takes_nothing_away_and_fills_blanks():
    newer = lines([line(0, sku=None, fees=2.0, returned_quantity=1)])
    older = lines([line(0, fees=0.0, returned_quantity=0)])
    assert merge_lines(newer, older).select("sku", "fees", "returned_quantity").rows() == [("A", 2, 1)]


def test_a_blank_takes_the_nearest_code_with_its_names_or_else_the_names():
    shop = lines(
        [
            line(0, sku="OLD", **RED),
            line(1, sku=None, **RED),
            line(50, sku=None, **RED),
            line(60, sku="NEW", **RED),
            line(2, sku=None, product_name="Mug", variation_name="Blue"),
        ]
    )
    assert resolve_skus(shop)["sku"].to_list() == ["OLD", "OLD", "NEW", "NEW", "Mug / Blue"]


def test_aliases_are_dated_and_chain():
    aliases = [Alias("B", code="A", since=day(1)), Alias("C", code="B", since=day(2))]
    assert resolve_skus(lines(steady(range(3))), aliases)["sku"].to_list() == ["A", "B", "C"]


def test_one_code_for_a_single_and_a_pack_conflicts_until_split_or_accepted():
    shop = lines(
        steady(range(9), **RED) + steady(range(3), product_name="Mug", variation_name="x5", price=48.0)
    )
    (conflict,) = find_conflicts(shop)
    assert conflict.skus == ("A",)
    assert find_conflicts(shop, conflict.fix) == find_conflicts(shop, [Alias("A", code="A")]) == []
    assert set(resolve_skus(shop, conflict.fix)["sku"]) == {"A", "A (x5)"}


def test_a_changed_code_conflicts_until_merged():
    shop = lines(steady(range(3), **RED) + steady(range(3, 6), sku="B", **RED))
    (conflict,) = find_conflicts(shop)
    assert conflict.skus == ("A", "B")
    assert find_conflicts(shop, conflict.fix) == []
    assert set(resolve_skus(shop, conflict.fix)["sku"]) == {"B"}


def test_a_new_name_is_no_conflict():
    assert (
        find_conflicts(lines(steady(range(3), **RED) + steady([4], product_name="SALE Mug", price=8.0))) == []
    )


def test_another_shops_file_is_told_by_products_orders_or_prices():
    stored = lines(steady(range(20)))

    def later(**fields):
        return lines(steady(range(20, 30), **fields))

    assert why_another_shop(later(), stored) is None
    assert why_another_shop(stored, stored) is None
    assert why_another_shop(later(), stored.clear()) is None
    assert "never sold" in why_another_shop(later(sku="Z"), stored)
    assert "times this shop's" in why_another_shop(later(price=4500.0), stored)
    assert "same orders" in why_another_shop(stored.with_columns(pl.col("order_id") + "b"), stored)
