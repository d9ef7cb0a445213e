import hmac
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.errors import InputError
from connectors.files.combining import combine
from connectors.files.reading import read_file
from connectors.panel.lines import merge_lines
from connectors.records import ORDER_LINES
from tests.connectors.files.samples import HEADER, ORDERS, read

SHOPEE = {
    "Order ID": "X1",
    "Order Status": "Completed",
    "Order Creation Date": "2026-03-01 09:00",
    "Product Name": "Mug",
    "SKU Reference No.": "MUG",
    "Variation Name": "Red",
    "Deal Price": "100.00",
    "Quantity": "1",
}


def shopee(*rows, **options):
    return read(pl.DataFrame([SHOPEE | row for row in rows]).write_csv(), **options)


def test_the_sample_exports_give_the_expected_figures(shared):
    expected = pl.read_csv(
        shared / "exports/expected.csv", schema_overrides={"sku": str}, try_parse_dates=True
    )
    for (name,), figures in expected.partition_by("file", as_dict=True, include_key=False).items():
        sold = combine([read_file(shared / "exports" / name)]).panel.filter(pl.col("units") > 0)
        found = sold.group_by("sku").agg(
            pl.sum("units"),
            low=pl.min("price"),
            high=pl.max("price"),
            first=pl.min("date"),
            last=pl.max("date"),
        )
        assert sorted(found.rows()) == sorted(figures.rows()), name
    with pytest.raises(InputError, match=r"income statement.*Download the order export"):
        read_file(shared / "exports/not-orders.xlsx")


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=5), st.decimals(0, 10**6, places=2))
def test_an_order_total_is_shared_out_once(prices, total):
    totals = {"Seller Voucher": str(total), "Commission Fee": str(total), "Service Fee": "1.00"}
    lines = shopee(*({"Deal Price": str(price)} | totals for price in prices)).lines
    assert (lines["seller_voucher"].sum(), lines["fees"].sum()) == (total, total + 1)
    if sum(prices):
        for price, share in zip(prices, lines["seller_voucher"], strict=True):
            assert abs(share - total * price / sum(prices)) < 0.001


def test_shopee_subsidies_bundles_and_currency():
    order = {"Seller Bundle Discount": "20", "Shopee Rebate (PHP)": "28", "Quantity": "2"}
    file = shopee(order | {"Bundle Deals Indicator(Y/N)": "Y"}, order | {"Bundle Deals Indicator(Y/N)": "N"})
    assert file.lines.schema == ORDER_LINES
    assert file.lines.select("subsidy", "in_bundle", "bundle_discount").rows() == [
        (14, True, 20),
        (14, False, 0),
    ]
    assert file.currency == "PHP"


def test_repeats_in_an_order_are_kept_while_repeated_files_count_once():
    rows = [{}, {}, {"Deal Price": "0"}, {"Variation Name": "Blue", "SKU Reference No.": "B"}]
    again = [row | {"SKU Reference No.": "", "Order Status": "To ship"} for row in reversed(rows)]
    first = shopee(*rows).lines
    assert first.height == 4
    assert merge_lines(first, shopee(*again).lines).sort("line_id").equals(first.sort("line_id"))


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (
            "completed",
            ["Hoàn thành", "Đã giao", "Pesanan Diterima", "จัดส่งสำเร็จแล้ว", "Concluído", "delivered"],
        ),
        ("completed", ["ผู้ซื้อได้รับสินค้าแล้ว โปรดทราบว่าผู้ซื้อสามารถยื่นคำขอคืนเงิน/คืนสินค้าได้จนถึง 2026-03-09"]),
        ("shipped", ["Đang giao", "Sedang Dikirim", "การจัดส่ง", "Shipping", "In transit"]),
        ("placed", ["Perlu Dikirim", "Cần vận chuyển", "ที่ต้องจัดส่ง", "ready_to_ship", "Cancellation pending"]),
        ("unpaid", ["Belum dibayar", "ยังไม่ชำระ", "Chờ thanh toán", "UNPAID"]),
        ("cancelled", ["Đã hủy", "Đã huỷ", "Batal", "ยกเลิกแล้ว", "Cancelado", "failed_delivery"]),
        ("completed", ["Refund rejected", "Return request cancelled"]),
        ("placed", ["Undelivered", "Not yet shipped", "unconfirmed", "Unfulfilled"]),
        ("unpaid", ["Incomplete"]),
        ("cancelled", ["Unsuccessful", "Giao hàng không thành công"]),
        ("returned", ["Return/Refund", "Trả hàng/Hoàn tiền"]),
    ],
)
def test_statuses(status, words):
    assert set(shopee(*({"Order Status": word} for word in words)).lines["status"]) == {status}


def test_order_numbers_that_start_again_each_day_are_different_orders():
    days = [f"1,2026-03-0{day} 09:00,A,{day},5\n" * 2 for day in (1, 2, 3)]
    files = [read(HEADER + rows).lines for rows in (days[0], days[1], days[1] + days[2], days[2])]
    assert sorted(merge_lines(*files)["quantity"]) == [1, 1, 2, 2, 3, 3]


def test_an_order_read_under_two_time_zones_counts_once():
    copies = (read(HEADER + "1,2026-03-01T20:00Z,A,1,5\n", timezone=zone) for zone in ("UTC", "Asia/Manila"))
    assert merge_lines(*(copy.lines for copy in copies)).height == 1


@pytest.mark.parametrize(("cell", "code"), [("RM", "MYR"), ("baht", "THB"), ("nok", "NOK"), ("$", None)])
def test_a_currency_column_gives_a_code(cell, code):
    assert read(f"{HEADER.strip()},currency\n1,2026-03-01,A,1,5,{cell}\n").currency == code


def test_buyers_leave_only_a_keyed_hash():
    rows = [
        {"Username (Buyer)": name, "Phone Number": "0812345678"} for name in ("somchai", "Somchai", "malee")
    ]
    lines = shopee(*rows, buyer_secret=b"one").lines
    assert lines["buyer_key"].is_duplicated().to_list() == [True, True, False]
    assert not any(detail in lines.write_csv().lower() for detail in ("somchai", "0812345678"))
    assert lines["buyer_key"][0] != shopee(*rows, buyer_secret=b"two").lines["buyer_key"][0]
    assert lines["buyer_key"][0] == hmac.digest(b"one", b"somchai", "sha256")[:12].hex()  # as stored
    assert shopee({"Username (Buyer)": "****"}, buyer_secret=b"one").lines["buyer_key"][0] is None
    assert shopee(*rows).lines["buyer_key"].null_count() == 3


@pytest.mark.parametrize(("created", "month"), [("03/04/2026 13:00:00", 4), ("03/04/2026 1:00:00 PM", 3)])
def test_tiktok_prices_and_dates(created, month):
    file = read(
        "Order ID;Order Status;Seller SKU;Quantity;SKU Subtotal Before Discount;SKU Platform Discount;"
        f"SKU Seller Discount;Created Time\nPlatform unique order ID.;Status.;;;;;;\n"
        f"5\t;To ship;A;2;BRL 1.400,00;BRL 3,00;BRL 142,10;{created}\t\n"
    )
    assert (file.lines["price"].item(), file.currency, file.first_day.month) == (
        Decimal("628.95"),
        "BRL",
        month,
    )


def test_lazada_has_a_row_for_each_unit():
    row = "9,05 Jan 2026 14:02,delivered,A,120.00,-4.00\n"
    file = read(
        f"orderItemId,orderNumber,createTime,status,sellerSku,unitPrice,sellerDiscountTotal\n"
        f"1,{row}2,{row}2,{row}"
    )
    assert file.lines.select("quantity", "price", "seller_voucher").rows() == [(1, 120, 4)] * 2
    assert sum(file.left_out.values()) == 1


def test_credit_notes_undo_the_sale_they_mirror_and_every_line_is_accounted_for():
    file = read(
        HEADER + "1,2026-03-01 09:00,A,80000,2\nC2,2026-03-01 09:12,A,-80000,2\n3,2026-03-01 10:00,A,6,2\n"
        "C4,2026-03-09 10:00,A,-6,2\n5,2026-03-09 11:00,A,0,2\n"
        "6,2026-03-09 11:00,,1,2\n7,2026-03-09 11:00,B,1,-9\n"
    )
    assert file.lines["status"].to_list() == ["cancelled", "returned"]
    assert list(file.left_out.values()) == [2, 1, 1, 1]


def test_map_names_columns_and_a_line_total_can_stand_for_the_price():
    file = read(
        "When,Code,Qty,Amount\n2026-03-01,A,4,10\n",
        columns={
            "order_id": "When",
            "date": "when",
            "sku": "Code",
            "quantity": "Qty",
            "line_total": "Amount",
        },
    )
    assert file.lines.select("sku", "price").rows() == [("A", Decimal("2.5"))]


@pytest.mark.parametrize(
    ("data", "columns", "cause"),
    [
        (ORDERS.replace("quantity", "qty"), {}, "no column 'quantity'.*--map quantity=HEADER"),
        ("order_id,date,sku,quantity,cost\n1,2026-03-01,A,1,1\n", {}, "no column 'unit_price'"),
        ("date,sku,price,unit_cost\n2026-03-01,A,1,1\n", {}, "no column 'units'"),
        ("a,b\n1,2\n", {}, "not an order export.*Its columns are: a, b"),
        ("Item ID,SKU,Product Impression\n1,A,5\n", {}, "product performance report"),
        (ORDERS, {"skus": "sku"}, "Did you mean sku"),
        (ORDERS, {"status": "State"}, "no column 'State' for --map status"),
        (ORDERS.replace("1250.5", "RM 5").replace(",8", ",฿8"), {}, r"currencies are mixed \(MYR, THB\)"),
        (ORDERS.replace(",1,8", ",1.5,8"), {}, "row 3, column 'quantity': '1.5' is not a whole number"),
        (ORDERS.replace(",8", ","), {}, "row 3, column 'unit_price': the cell needs a value"),
        (ORDERS.replace("\n2,", "\n5.8E+17,"), {}, "a spreadsheet has rounded"),
        (HEADER.strip() + ",status\n1,2026-03-01,A,1,1,zzz\n", {}, "'zzz' is not a status"),
        (HEADER.strip() + ",currency\n1,2026-03-01,A,1,1,zzz\n", {}, "'zzz' is not a currency"),
        (
            "No. Pesanan,Status Pesanan,Waktu Pesanan Dibuat,Nomor Referensi SKU,Jumlah,Harga Setelah Diskon"
            "\nX,Selesai,2026-03-01,A,1,11.9\n",
            {},
            "lost its thousands",
        ),
        (HEADER.strip() + ",shop\n1,2026-03-01,A,1,1,x\n1,2026-03-01,A,1,1,y\n", {}, "orders of 2 shops"),
    ],
    ids=range(15),
)
def test_bad_orders_get_their_cause(data, columns, cause):
    with pytest.raises(InputError, match=cause):
        read(data, columns=columns)
