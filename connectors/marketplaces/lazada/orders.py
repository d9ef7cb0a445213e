"""Lazada's orders, which have a row for each unit, and their fees and returns."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from functools import partial

from connectors.marketplaces import paging
from connectors.marketplaces.errors import NOT_AVAILABLE
from connectors.marketplaces.lazada.api import site_zone, time_bounds
from connectors.marketplaces.ledger import Entry, Kind
from connectors.marketplaces.lines import Line, Order, label
from connectors.marketplaces.paging import DAY, Page
from connectors.marketplaces.sync import By, OrderFeed
from connectors.marketplaces.transport import Json
from connectors.marketplaces.values import money, seconds
from connectors.records import Status

_PAGE = 100
_FEES_PER_PAGE = 500
_LEDGER_WINDOW = 178 * DAY  # the dates of a finance query must lie less than 180 days apart
_STATUS_WORDS = {
    Status.UNPAID: "unpaid",
    Status.SHIPPED: "shipped lost lost_by_3pl damaged_by_3pl",
    Status.COMPLETED: "delivered confirmed",
    Status.RETURNED: "returned",
    Status.CANCELLED: "canceled failed failed_delivery shipped_back shipped_back_success shipped_back_failed "
    "package_scrapped",
}
_STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words.split()}
# Every other charge on a unit is a fee. These are refunds, postage, or discounts already in the order.
_NOT_FEE_TYPES = ("7", "8", "13", "14", "59", "117", "118", "209")
_NOT_FEE_NAMES = re.compile("reversal|shipping fee|promotional charges", re.IGNORECASE)


class LazadaOrders(OrderFeed):
    id_field = "order_id"
    deepest_row = 5000

    def page(self, by: By, start: int, end: int, token: str | None) -> Page:
        offset, zone = int(token or 0), site_zone(self.session.account())
        data = self.session.get(
            "/orders/get",
            **time_bounds("created" if by == "create" else "update", start, end, zone),
            sort_by=f"{by}d_at",
            sort_direction="ASC",
            limit=_PAGE,
            offset=offset,
        )
        return Page.at_offset(data.get("orders"), offset, data.get("countTotal"))

    def fetch(self, order_ids: Sequence[str]) -> list[Order]:
        data = self.session.get("/orders/items/get", order_ids=f"[{','.join(order_ids)}]")
        return [_order(row) for row in data.get("rows", []) if row.get("order_items")]

    def entries(self, start: int, end: int) -> Iterator[Entry]:
        for window in paging.windows(start, end, _LEDGER_WINDOW):
            with self.session.feature("fees", NOT_AVAILABLE):
                yield from filter(None, map(_fee, paging.rows(partial(self._transactions, *window))))
            yield from self.refunds(self._returns, "reverse_order_id", _refunds, [window])

    def _transactions(self, start: int, end: int, token: str | None) -> Page:
        offset, zone = int(token or 0), site_zone(self.session.account())
        rows = self.session.get(
            "/finance/transaction/details/get",
            start_time=datetime.fromtimestamp(start, zone).date().isoformat(),
            end_time=datetime.fromtimestamp(end, zone).date().isoformat(),
            trans_type=-1,
            limit=_FEES_PER_PAGE,
            offset=offset,
        ).get("rows", [])
        return Page(rows, str(offset + len(rows)) if len(rows) == _FEES_PER_PAGE else None)

    def _returns(self, start: int, end: int, token: str | None) -> Page:
        number = int(token or 1)
        data = self.session.get(
            "/reverse/getreverseordersforseller",
            page_no=number,
            page_size=_PAGE,
            ReverseOrderLineModifiedTimeRangeStart=start * 1000,
            ReverseOrderLineModifiedTimeRangeEnd=end * 1000,
        )
        return Page.numbered(data.get("items"), number, number * _PAGE < int(data.get("total") or 0))


def _order(row: Json) -> Order:
    items = row["order_items"]
    created = min(item["created_at"] for item in items)
    created_at = datetime.strptime(created, "%Y-%m-%d %H:%M:%S %z")
    return Order(
        str(row["order_id"]), seconds(created_at), label(items[0].get("buyer_id")), list(map(_line, items))
    )


def _line(item: Json) -> Line:
    status, price = _STATUSES.get(item["status"], Status.PLACED), money(item["item_price"])
    return Line(
        key=str(item["order_item_id"]),
        variation=str(item["sku_id"]),
        line_id=str(item["order_item_id"]),
        status=status,
        sku=label(item.get("sku")),
        product=str(item["product_id"]),
        product_name=label(item.get("name")),
        variation_name=label(item.get("variation")),
        quantity=1,
        returned_quantity=int(status is Status.RETURNED),
        currency=item["currency"],
        price=price,
        seller_voucher=abs(money(item.get("voucher_seller"))),
        is_gift=not price,
    )


def _fee(row: Json) -> Entry | None:
    amount, kind, name = money(row["amount"]), str(row.get("fee_type")), row.get("fee_name") or ""
    if amount >= 0 or not row.get("order_no") or kind in _NOT_FEE_TYPES or _NOT_FEE_NAMES.search(name):
        return None
    unit = str(row.get("orderItem_no") or "")
    return Entry(
        f"{row.get('transaction_number')}/{unit}/{kind}/{name}", str(row["order_no"]), unit, Kind.FEE, -amount
    )


def _refunds(request: Json) -> Iterator[Entry]:
    for line in request.get("reverse_order_lines") or []:
        if request["request_type"] != "CANCEL" and line["reverse_status"] == "REFUND_SUCCESS":
            unit = str(line["trade_order_line_id"])
            yield Entry(unit, str(request["trade_order_id"]), unit, Kind.RETURN, Decimal(1))
