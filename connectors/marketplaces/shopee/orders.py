"""Shopee's orders, with fees and bundle prices from their escrow statements."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from connectors.marketplaces.errors import NOT_AVAILABLE
from connectors.marketplaces.ledger import Entry, Kind
from connectors.marketplaces.lines import Line, Order, label
from connectors.marketplaces.paging import DAY, Page, windows
from connectors.marketplaces.shopee.api import PAGE
from connectors.marketplaces.sync import By, OrderFeed
from connectors.marketplaces.transport import Json
from connectors.marketplaces.values import money, shares
from connectors.records import Status

# Any other status, a cancellation or return that is only requested included, is a sale for now.
_STATUSES = {
    "UNPAID": Status.UNPAID,
    "SHIPPED": Status.SHIPPED,
    "TO_CONFIRM_RECEIVE": Status.SHIPPED,
    "TO_RETURN": Status.SHIPPED,
    "COMPLETED": Status.COMPLETED,
    "CANCELLED": Status.CANCELLED,
}
_UNSOLD = ("UNPAID", "CANCELLED")
_REFUNDED = ("ACCEPTED", "REFUND_PAID", "COMPLETED")
_FEES = (
    "commission_fee",
    "service_fee",
    "seller_transaction_fee",
    "seller_order_processing_fee",
    "order_ams_commission_fee",
)
_BUNDLE = "bundle_deal"


class ShopeeOrders(OrderFeed):
    id_field = "order_sn"
    longest_window = 15 * DAY

    def page(self, by: By, start: int, end: int, token: str | None) -> Page:
        data = self.session.get(
            "order/get_order_list",
            time_range_field=f"{by}_time",
            time_from=start,
            time_to=end,
            page_size=PAGE,
            cursor=token,
            request_order_status_pending=True,
        )
        return Page(data.get("order_list") or [], data["next_cursor"] if data["more"] else None)

    def fetch(self, order_ids: Sequence[str]) -> list[Order]:
        details = self.session.get(
            "order/get_order_detail",
            order_sn_list=",".join(order_ids),
            response_optional_fields="item_list,buyer_username",
            request_order_status_pending=True,
        ).get("order_list", [])
        incomes = self._incomes(
            [order["order_sn"] for order in details if order["order_status"] not in _UNSOLD]
        )
        return [_order(detail, incomes.get(detail["order_sn"])) for detail in details]

    def entries(self, start: int, end: int) -> Iterator[Entry]:
        return self.refunds(self._returns, "return_sn", _refunds, windows(start, end, self.longest_window))

    def _returns(self, start: int, end: int, token: str | None) -> Page:
        number = int(token or 0)  # whether pages count from 0 or 1 is unclear; from 0 misses none
        data = self.session.get(
            "returns/get_return_list",
            page_no=number,
            page_size=PAGE,
            update_time_from=start,
            update_time_to=end,
        )
        return Page.numbered(data.get("return"), number, data.get("more", False))

    def _incomes(self, order_ids: list[str]) -> dict[str, Json]:
        if order_ids:
            with self.session.feature("fees", NOT_AVAILABLE):
                data = self.session.post("payment/get_escrow_detail_batch", {"order_sn_list": order_ids})
                details = (row["escrow_detail"] for row in data.get("rows", []))
                return {detail["order_sn"]: detail["order_income"] for detail in details}
        return {}


def _key(item: Json) -> str:
    return f"{item['item_id']}/{item.get('model_id') or 0}"


def _refunds(request: Json) -> Iterator[Entry]:
    if request["status"] in _REFUNDED:
        for index, item in enumerate(request.get("item") or []):
            id_ = f"{request['return_sn']}/{index}"
            yield Entry(id_, request["order_sn"], _key(item), Kind.RETURN, Decimal(item["amount"]))


def _order(detail: Json, income: Json | None) -> Order:
    status = _STATUSES.get(detail["order_status"], Status.PLACED)
    lines = [_line(item, status, detail["currency"]) for item in detail["item_list"]]
    if income:
        _add_income([line for line in lines if line.status is not Status.CANCELLED], income)
    return Order(detail["order_sn"], detail["create_time"], label(detail.get("buyer_username")), lines)


def _line(item: Json, status: Status, currency: str) -> Line:
    promotions = [item, *(item.get("promotion_list") or [])]
    in_bundle = any(promotion.get("promotion_type") == _BUNDLE for promotion in promotions)
    price, bought = money(item["model_discounted_price"]), item["model_quantity_purchased"]
    kept = bought - (item.get("cancelled_qty") or 0)
    name, variation_name = label(item["item_name"]), label(item.get("model_name"))
    return Line(
        key=_key(item),
        variation=str(item.get("model_id") or 0),
        line_id=f"{name or ''}|{variation_name or ''}",  # exports have no IDs
        status=status if kept > 0 else Status.CANCELLED,
        sku=label(item.get("model_sku") if item.get("model_id") else item.get("item_sku")),
        product=str(item["item_id"]),
        product_name=name,
        variation_name=variation_name,
        quantity=kept if kept > 0 else bought,
        returned_quantity=item.get("returned_qty") or 0,
        currency=currency,
        price=None if in_bundle and not price else price,  # only the escrow statement knows a bundle's
        list_price=money(item["model_original_price"]) or None,
        in_bundle=in_bundle,
        is_gift=not price and not in_bundle,
    )


def _add_income(lines: list[Line], income: Json) -> None:
    own_vouchers = []
    for line in lines:
        rows = [
            row
            for row in income.get("items") or []
            if _key(row) == line.key and (row.get("activity_type") == _BUNDLE) == line.in_bundle
        ]
        unit = _per_unit(rows)
        own_vouchers.append(unit["discount_from_voucher_seller"] * line.quantity)
        if rows:
            line.subsidy = unit["shopee_discount"]
            line.bundle_discount = Decimal(0)
        if line.in_bundle and unit["selling_price"]:
            line.price = unit["selling_price"]
            line.bundle_discount = max(line.price - unit["discounted_price"], Decimal(0)) * line.quantity

    values = [line.value for line in lines]
    voucher = money(income.get("voucher_from_seller"))
    # Bundle lines show no voucher of their own, and then the order's is shared by value.
    vouchers = shares(voucher, own_vouchers if round(sum(own_vouchers) - voucher, 2) == 0 else values)
    coins = shares(money(income.get("seller_coin_cash_back")), values)
    fees = shares(sum((money(income.get(name)) for name in _FEES), Decimal(0)), values)
    for line, line_voucher, line_coins, line_fees in zip(lines, vouchers, coins, fees, strict=True):
        line.seller_voucher, line.fees = line_voucher + line_coins, line_fees


def _per_unit(rows: list[Json]) -> dict[str, Decimal]:
    """An escrow statement's amounts are line totals."""
    units = sum(row["quantity_purchased"] for row in rows) or 1
    names = ("selling_price", "discounted_price", "shopee_discount", "discount_from_voucher_seller")
    return {name: sum((money(row.get(name)) for row in rows), Decimal(0)) / units for name in names}
