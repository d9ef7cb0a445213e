"""The fake TikTok Shop's orders, fees and returns."""

from decimal import Decimal
from math import ceil

from connectors.records import Status
from tests.connectors.marketplaces.fakes.server import need, route
from tests.connectors.marketplaces.fakes.shop import BUYER_DETAILS, DAY, split
from tests.connectors.marketplaces.fakes.tiktok.wire import BAD_PARAMETER, STATUSES, paged


class Orders:
    @route("POST", "/order/202309/orders/search", "orders")
    def list_orders(self, request):
        field = request.query["sort_field"]
        need(request.query["sort_order"] == "ASC", BAD_PARAMETER, "Not faked.")
        orders = self.shop.between(
            field.replace("_time", "d"), request.json[f"{field}_ge"], request.json[f"{field}_lt"]
        )
        reply = paged(request.query, "orders", orders, self._order)
        self.last_listed = [self.shop.orders[int(row["id"])] for row in reply.get("orders", [])]
        return reply

    @route("GET", "/order/202507/orders", "orders")
    def orders_by_id(self, request):
        orders = [self.shop.orders.get(int(id_)) for id_ in request.query["ids"].split(",")]
        need(len(orders) <= 50 and all(orders), 21008111, "Order does not belong to the seller")
        return {"orders": [self._order(order) for order in orders]}

    def _order(self, order):
        status = STATUSES.get(order.status, order.status.upper())
        lines = [
            {
                "id": f"{order.id}-{index}-{place}",
                "product_id": str(sale.variant.product),
                "sku_id": str(sale.variant.id),
                "seller_sku": sale.seller_sku,
                "product_name": sale.variant.name,
                "sku_name": sale.variant.variation,
                "currency": "THB",
                "original_price": str(max(sale.variant.list_price, sale.price)),
                "seller_discount": str(max(sale.variant.list_price - sale.price, 0) + offers),
                "platform_discount": "3",
                "sale_price": str(sale.price - offers - 3),
                "display_status": "CANCELLED" if place >= sale.quantity - sale.cancelled else status,
                "is_gift": not sale.price,
            }
            for index, sale in enumerate(order.sales)
            for place, offers in enumerate(split(sale.voucher + sale.bundle_discount, sale.quantity))
        ]
        return {
            "id": str(order.id),
            "status": status,
            "create_time": order.created,
            "update_time": order.updated,
            "user_id": order.buyer,
            "recipient_address": BUYER_DETAILS,
            "line_items": lines,
            **order.extra,
        }

    @route("POST", "/return_refund/202602/returns/search", "returns")
    def returns(self, request):
        def show(order):
            lines = [
                {"order_line_item_id": f"{order.id}-{index}-{place}", "sku_id": str(sale.variant.id)}
                for index, sale in enumerate(order.sales)
                for place in range(sale.returned)
            ]
            state = {"return_type": "RETURN_AND_REFUND", "return_status": "RETURN_OR_REFUND_REQUEST_COMPLETE"}
            return {
                "return_id": f"4{order.id}",
                "order_id": str(order.id),
                **state,
                "return_line_items": lines,
            }

        orders = self.shop.between("refunded", request.json["update_time_ge"], request.json["update_time_lt"])
        return paged(request.query, "return_orders", orders, show, most=50)

    # A statement is drawn up at midnight UTC, of the orders settled in the day before.
    def _settled_by(self, midnight):
        return self.shop.between("settled", midnight - DAY, midnight)

    def _statements(self, start, end):
        first = ceil(max(start, self.shop.opened.timestamp()) / DAY) * DAY
        return [
            midnight for midnight in range(first, min(end, self.shop.now), DAY) if self._settled_by(midnight)
        ]

    def _unsettled(self, start, end):
        today = (self.shop.now - 1) // DAY * DAY
        orders = self.shop.between("created", start, end)
        return [
            o
            for o in orders
            if o.status not in (Status.UNPAID, Status.CANCELLED) and (o.settled or today) >= today
        ]

    def _transactions(self, request, orders, field, share=1):
        need(request.query["sort_field"] == "order_create_time", BAD_PARAMETER, "Bad sort_field")

        def show(order):
            fees = round(share * sum(sale.fees for sale in order.sales), 2)
            return {"id": f"{field}{order.id}", "type": "ORDER", "order_id": str(order.id), field: str(-fees)}

        return paged(request.query, "transactions", orders, show)

    @route("GET", "/finance/202309/statements", "fees")
    def statements(self, request):
        midnights = self._statements(
            int(request.query["statement_time_ge"]), int(request.query["statement_time_lt"])
        )
        return paged(
            request.query, "statements", [{"id": str(day), "statement_time": day} for day in midnights]
        )

    @route("GET", r"/finance/202501/statements/(\d+)/statement_transactions", "fees")
    def statement_transactions(self, request, midnight):
        return self._transactions(request, self._settled_by(int(midnight)), "fee_tax_amount")

    @route("GET", "/finance/202507/orders/unsettled", "fees")
    def unsettled(self, request):
        orders = self._unsettled(int(request.query["search_time_ge"]), int(request.query["search_time_lt"]))
        return self._transactions(request, orders, "est_fee_tax_amount", Decimal("0.9"))
