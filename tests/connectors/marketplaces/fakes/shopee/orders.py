"""The fake Shopee's orders, fees and returns."""

from tests.connectors.marketplaces.fakes.server import need
from tests.connectors.marketplaces.fakes.shop import BUYER_DETAILS
from tests.connectors.marketplaces.fakes.shopee.wire import STATUSES, WINDOW, api, ids, numbered, page


class Orders:
    @api("GET", "order/get_order_list", "orders")
    def list_orders(self, request):
        start, end = int(request.query["time_from"]), int(request.query["time_to"])
        need(0 < end - start <= WINDOW, "order.order_list_invalid_time")
        moment = {"create_time": "created", "update_time": "updated"}[request.query["time_range_field"]]
        offset = int(request.query.get("cursor") or 0)
        self.last_listed, more = page(request, self.shop.between(moment, start, end + 1)[::-1], offset)
        return {
            "order_list": [{"order_sn": str(order.id)} for order in self.last_listed],
            "more": more,
            "next_cursor": str(offset + len(self.last_listed)) if more else "",
        }

    @api("GET", "order/get_order_detail", "orders")
    def order_details(self, request):
        wanted = request.query.get("response_optional_fields", "").split(",")
        orders = [self.shop.orders.get(id_) for id_ in ids(request.query["order_sn_list"])]
        need(all(orders), "order.error_not_found", "The order is not found.")
        return {"order_list": [self._order(order, wanted) for order in orders]}

    def _order(self, order, wanted):
        optional = {
            "item_list": [self._order_item(sale) for sale in order.sales],
            "buyer_username": order.buyer,
            "recipient_address": BUYER_DETAILS,
        }
        return {
            "order_sn": str(order.id),
            "currency": "THB",
            "order_status": STATUSES.get(order.status, order.status.upper()),
            "create_time": order.created,
            "update_time": order.updated,
            **{name: value for name, value in optional.items() if name in wanted},
            **order.extra,
        }

    def _model_id(self, variant):
        return variant.id if len(self.shop.products[variant.product]) > 1 or variant.variation else 0

    def _ids(self, variant):
        return {"item_id": variant.product, "model_id": self._model_id(variant)}

    def _order_item(self, sale):
        variant, is_model = sale.variant, self._model_id(sale.variant)
        return {
            **self._ids(variant),
            "item_name": variant.name,
            "item_sku": "PARENT" if is_model else sale.seller_sku,
            "model_name": variant.variation,
            "model_sku": sale.seller_sku if is_model else "",
            "model_quantity_purchased": sale.quantity,
            "model_original_price": variant.list_price,
            "model_discounted_price": 0 if sale.bundle_discount else sale.price,
            "promotion_type": "bundle_deal" if sale.bundle_discount else "",
            "cancelled_qty": sale.cancelled,
            "returned_qty": 0,
        }

    @api("POST", "payment/get_escrow_detail_batch", "fees")
    def escrow(self, request):
        orders = [self.shop.orders[id_] for id_ in ids(",".join(request.json["order_sn_list"]))]
        return [
            {"escrow_detail": {"order_sn": str(order.id), "order_income": self._income(order)}}
            for order in orders
        ]

    def _income(self, order):
        fees = sum(sale.fees for sale in order.sales)
        payment_fee = round(fees / 5, 2)
        items = [
            {
                **self._ids(sale.variant),
                "quantity_purchased": sale.quantity,
                "selling_price": sale.price * sale.quantity,
                "discounted_price": sale.price * sale.quantity - sale.bundle_discount,
                "shopee_discount": sale.subsidy * sale.quantity,
                "discount_from_voucher_seller": 0 if sale.bundle_discount else sale.voucher,
                "activity_type": "bundle_deal" if sale.bundle_discount else "",
            }
            for sale in order.sales
        ]
        return {
            "voucher_from_seller": sum(sale.voucher for sale in order.sales),
            "voucher_from_shopee": 15,
            "commission_fee": fees - payment_fee,
            "seller_transaction_fee": payment_fee,
            "items": items,
        }

    @api("GET", "returns/get_return_list", "returns")
    def returns(self, request):
        start, end = int(request.query["update_time_from"]), int(request.query["update_time_to"])
        need(0 < end - start <= WINDOW, "error_param", "The period must not more than 15 days.")
        rows = [
            {
                "return_sn": f"R{order.id}{status}",
                "order_sn": str(order.id),
                "status": status,
                "user": BUYER_DETAILS,
                "item": [
                    {**self._ids(sale.variant), "amount": sale.returned}
                    for sale in order.sales
                    if sale.returned
                ],
            }
            for order in self.shop.between("refunded", start, end + 1)
            for status in (["ACCEPTED", "CANCELLED"] if order.id % 10 == 0 else ["ACCEPTED"])
        ]
        return numbered(request, "return", rows, first=0)
