"""The fake Lazada's orders, fees and returns."""

import json
from decimal import Decimal

from tests.connectors.marketplaces.fakes.lazada.wire import (
    STATUSES,
    api,
    at_offset,
    instant,
    local,
    numbered,
    units,
    wall_time,
)
from tests.connectors.marketplaces.fakes.server import need
from tests.connectors.marketplaces.fakes.shop import BUYER_DETAILS, DAY, split


class Orders:
    @api("GET", "/orders/get", "orders")
    def list_orders(self, request):
        query = request.query
        prefix, moment = ("update", "updated") if "update_after" in query else ("created", "created")
        need(query["sort_by"] == f"{moment}_at" and query["sort_direction"] == "ASC", "6", "Not faked.")
        orders = self.shop.between(
            moment, instant(query[f"{prefix}_after"]), instant(query[f"{prefix}_before"]) + 1
        )
        self.last_listed = at_offset(request, orders, 100, 5000)
        rows = [
            {"order_id": o.id, "created_at": local(o.created), "address_shipping": BUYER_DETAILS}
            for o in self.last_listed
        ]
        return {"count": len(rows), "countTotal": len(orders), "orders": rows}

    @api("GET", "/orders/items/get", "orders")
    def order_items(self, request):
        orders = [self.shop.orders.get(id_) for id_ in json.loads(request.query["order_ids"])]
        need(orders, "39", "E039: No orders were found")
        need(len(orders) <= 50, "38", "E038: Too many orders were requested")
        need(all(orders), "37", "E037: One or more order id in the list are incorrect")
        return [
            {"order_id": o.id, "order_items": [self._unit(o, *unit) for unit in units(o)]} for o in orders
        ]

    def _unit(self, order, unit_id, sale, place):
        voucher = split(sale.voucher + sale.bundle_discount, sale.quantity)[place]
        cancelled = place >= sale.quantity - sale.cancelled
        spell = str if order.id % 2 else Decimal  # amounts come as text or as numbers
        return {
            "order_item_id": unit_id,
            "product_id": str(sale.variant.product),
            "sku_id": str(sale.variant.id),
            "sku": sale.seller_sku,
            "name": sale.variant.name,
            "variation": sale.variant.variation,
            "status": "canceled" if cancelled else STATUSES.get(order.status, order.status),
            "currency": "THB",
            "item_price": spell(sale.price),
            "paid_price": spell(sale.price - voucher - 3),
            "voucher_seller": spell(voucher),
            "voucher_platform": spell(3),
            "buyer_id": order.buyer,
            "created_at": local(order.created),
            **order.extra,
        }

    def _transactions(self, order):
        rows = []
        for unit_id, sale, place in units(order):
            fee = split(sale.fees, sale.quantity)[place]
            amounts = {
                (13, "Item Price Credit"): sale.price,
                (16, "Commission"): round(fee / 5, 2) - fee,
                (3, "Payment Fee"): -round(fee / 5, 2),
            }
            if sale.voucher:
                amounts[118, "Promotional Charges Vouchers"] = -sale.voucher
            rows += [(order.id, unit_id, *kind, amount) for kind, amount in amounts.items()]
        return rows

    @api("GET", "/finance/transaction/details/get", "fees")
    def fees(self, request):
        start, end = (wall_time(request.query[f"{side}_time"]) for side in ("start", "end"))
        need(0 <= end - start < 180 * DAY, "1000012", "endTime - startTime must should be less than 180 days")
        # A day's charges are posted once it is over.
        today = wall_time(local(self.shop.now, "%Y-%m-%d"))
        orders = self.shop.between("settled", start, min(end + DAY, today))
        if self._ledger[0] != (key := (start, end, len(orders))):
            self._ledger = key, [row for order in orders for row in self._transactions(order)]
        return [
            {
                "order_no": str(order),
                "orderItem_no": str(unit),
                "fee_type": str(kind),
                "fee_name": name,
                "amount": f"{amount:,.2f}",
                "transaction_number": f"TH{unit}",
            }
            for order, unit, kind, name, amount in at_offset(request, self._ledger[1], 500, 10**9)
        ]

    @api("GET", "/reverse/getreverseordersforseller", "returns")
    def returns(self, request):
        start, end = (
            int(request.query[f"ReverseOrderLineModifiedTimeRange{side}"]) // 1000
            for side in ("Start", "End")
        )
        orders = self.shop.between("refunded", start, end + 1)
        rows = [
            {
                "reverse_order_id": order.id + 1,
                "trade_order_id": order.id,
                "request_type": "RETURN",
                "reverse_order_lines": [
                    {
                        "trade_order_line_id": unit_id,
                        "reverse_status": "REFUND_SUCCESS" if place < sale.returned else "REQUEST_REJECT",
                    }
                    for unit_id, sale, place in units(order)
                ],
            }
            for order in numbered(request, orders, "page_no")
        ]
        return {"success": True, "total": len(orders), "items": rows}
