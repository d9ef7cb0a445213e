"""TikTok Shop's orders, with their units gathered by SKU as in its exports, and their fees and returns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import partial

from connectors.marketplaces.errors import NOT_AVAILABLE
from connectors.marketplaces.ledger import Entry, Kind
from connectors.marketplaces.lines import Line, Order, label
from connectors.marketplaces.paging import DAY, Page, windows
from connectors.marketplaces.sync import By, OrderFeed
from connectors.marketplaces.tiktok.api import PAGE, listed, page_of
from connectors.marketplaces.transport import Json
from connectors.marketplaces.values import money
from connectors.records import Status

_STATUSES = {
    "UNPAID": Status.UNPAID,
    "IN_TRANSIT": Status.SHIPPED,
    "DELIVERED": Status.COMPLETED,
    "COMPLETED": Status.COMPLETED,
    "CANCELLED": Status.CANCELLED,
}
_NOT_DEMAND_FLAGS = ("is_sample_order", "is_refundable_sample", "is_replacement_order", "is_exchange_order")
_NOT_DEMAND_TYPES = ("ZERO_LOTTERY", "AUCTION")
_REFUND_TYPES = ("REFUND", "RETURN_AND_REFUND")
_REFUNDED = ("RETURN_OR_REFUND_REQUEST_SUCCESS", "RETURN_OR_REFUND_REQUEST_COMPLETE")
_RETURNS_WINDOW = 180 * DAY


class TikTokOrders(OrderFeed):
    id_field = "id"
    deepest_row = 5000  # no cap is stated, but product search has one; starting again costs no call

    def page(self, by: By, start: int, end: int, token: str | None) -> Page:
        data = self.session.post(
            "/order/202309/orders/search",
            {f"{by}_time_ge": start, f"{by}_time_lt": end},
            sort_field=f"{by}_time",
            sort_order="ASC",
            page_size=PAGE,
            page_token=token,
        )
        return page_of(data, "orders")

    def complete(self, rows: Sequence[Json]) -> list[Order]:
        return [_order(row) for row in rows]

    def fetch(self, order_ids: Sequence[str]) -> list[Order]:
        return self.complete(
            self.session.get("/order/202507/orders", ids=",".join(order_ids)).get("orders") or []
        )

    def entries(self, start: int, end: int) -> Iterator[Entry]:
        with self.session.feature("fees", NOT_AVAILABLE):
            # Estimates come first, so that an order settled in between shows in one list or the other.
            path = "/finance/202507/orders/unsettled"
            yield from self._fees(
                Kind.FEE_ESTIMATE, "est_fee_tax_amount", path, search_time_ge=start, search_time_lt=end
            )
            days = {"statement_time_ge": start, "statement_time_lt": end, "sort_field": "statement_time"}
            for statement in listed(
                partial(self.session.get, "/finance/202309/statements", **days), "statements"
            ):
                path = f"/finance/202501/statements/{statement['id']}/statement_transactions"
                yield from self._fees(Kind.FEE, "fee_tax_amount", path)
        yield from self.refunds(self._returns, "return_id", _refunds, windows(start, end, _RETURNS_WINDOW))

    def _fees(self, kind: Kind, field: str, path: str, **query: object) -> Iterator[Entry]:
        for row in listed(
            partial(self.session.get, path, sort_field="order_create_time", **query), "transactions"
        ):
            # Charges are negative. Fees given back on a return say nothing of what a sale costs.
            if row.get("order_id") and money(row.get(field)) < 0:
                yield Entry(row["id"], row["order_id"], "", kind, -money(row[field]))

    def _returns(self, start: int, end: int, token: str | None) -> Page:
        window = {"update_time_ge": start, "update_time_lt": end}
        data = self.session.post(
            "/return_refund/202602/returns/search", window, page_size=50, page_token=token
        )
        return page_of(data, "return_orders")


def _order(row: Json) -> Order:
    not_demand = (
        any(row.get(flag) for flag in _NOT_DEMAND_FLAGS) or row.get("order_type") in _NOT_DEMAND_TYPES
    )
    units = defaultdict(list)
    for unit in row["line_items"]:
        units[unit["sku_id"], bool(not_demand or unit.get("is_gift"))].append(unit)
    status = _STATUSES.get(row["status"], Status.PLACED)
    lines = [_line(same, status, is_gift) for (_, is_gift), same in units.items()]
    return Order(row["id"], row["create_time"], label(row.get("user_id")), lines)


def _line(units: list[Json], status: Status, is_gift: bool) -> Line:
    kept = [unit for unit in units if unit.get("display_status") != "CANCELLED"]
    counted, first = kept or units, units[0]
    # The platform's discount is a voucher that it pays for. Some orders fold postage into the price.
    total = sum(
        money(unit["original_price"]) - money(unit.get("seller_discount")) - money(unit.get("distance_fee"))
        for unit in counted
    )
    return Line(
        key=first["sku_id"],
        variation=first["sku_id"],
        line_id=first["sku_id"],
        status=status if kept else Status.CANCELLED,
        sku=label(first.get("seller_sku")),
        product=first["product_id"],
        product_name=label(first.get("product_name")),
        variation_name=label(first.get("sku_name")),
        quantity=len(counted),
        currency=first["currency"],
        price=Decimal(total) / len(counted),
        list_price=money(first["original_price"]),
        is_gift=is_gift or not total,
    )


def _refunds(request: Json) -> Iterator[Entry]:
    if request["return_type"] in _REFUND_TYPES and request["return_status"] in _REFUNDED:
        for unit in request.get("return_line_items") or []:
            yield Entry(
                unit["order_line_item_id"], request["order_id"], unit["sku_id"], Kind.RETURN, Decimal(1)
            )
