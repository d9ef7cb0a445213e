"""Every layout that is recognised, as data: our name for each column, and the headers it goes by."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from connectors.files.options import DateOrder
from connectors.panel.columns import GROUPS, MEASURES, REQUIRED
from connectors.records import Status


class Kind(Enum):
    ORDERS = auto()
    PANEL = auto()
    COSTS = auto()


@dataclass(frozen=True)
class Layout:
    title: str
    kind: Kind
    headers: Mapping[str, tuple[str, ...]]
    required: tuple[str, ...]
    marketplace: str | None = None
    currency: str | None = None
    order_totals: tuple[str, ...] = ()  # columns that repeat the whole order's amount on each line
    date_habits: Mapping[str, DateOrder] = field(default_factory=dict)


def _named(*names: str) -> dict[str, tuple[str, ...]]:
    return {name: (name,) for name in names}


FEES = ("commission", "service_fee", "transaction_fee")

# English, Thai, Indonesian, Vietnamese. A bar separates spellings.
_SHOPEE = {
    "order_id": ("Order ID", "หมายเลขคำสั่งซื้อ", "No. Pesanan", "Mã đơn hàng"),
    "status": ("Order Status", "สถานะการสั่งซื้อ", "Status Pesanan", "Trạng Thái Đơn Hàng"),
    "date": ("Order Creation Date", "วันที่ทำการสั่งซื้อ", "Waktu Pesanan Dibuat", "Ngày đặt hàng"),
    "parent_sku": ("Parent SKU Reference No.", "เลขอ้างอิง Parent SKU", "SKU Induk", "SKU sản phẩm"),
    "product_name": ("Product Name", "ชื่อสินค้า", "Nama Produk", "Tên sản phẩm"),
    "sku": ("SKU Reference No.", "เลขอ้างอิง SKU", "Nomor Referensi SKU", "SKU phân loại hàng"),
    "variation_name": ("Variation Name", "ชื่อตัวเลือก", "Nama Variasi", "Tên phân loại hàng"),
    "list_price": ("Original Price", "ราคาตั้งต้น", "Harga Awal", "Giá gốc"),
    "unit_price": ("Deal Price", "ราคาขาย", "Harga Setelah Diskon", "Giá ưu đãi"),
    "quantity": ("Quantity", "จำนวน", "Jumlah", "Số lượng"),
    "returned_quantity": (
        "Returned quantity",
        "จำนวนที่ส่งคืน",
        "Returned quantity",
        "Số lượng sản phẩm được hoàn trả",
    ),
    "line_subsidy": ("Shopee Rebate", "ส่วนลดจาก Shopee", "Diskon Dari Shopee", "Được Shopee trợ giá"),
    "seller_voucher": (
        "Seller Voucher|Discount Voucher Amount Sponsored by Seller",
        "โค้ดส่วนลดชำระโดยผู้ขาย",
        "Voucher Ditanggung Penjual",
        "Mã giảm giá của Shop",
    ),
    "in_bundle": (
        "Bundle Deal Indicator|Bundle Deals Indicator",
        "เข้าร่วมแคมเปญ bundle deal หรือไม่",
        "Paket Diskon",
        "Chỉ tiêu Combo Khuyến Mãi",
    ),
    "bundle_discount": (
        "Seller Bundle Discount",
        "ส่วนลด bundle deal ชำระโดยผู้ขาย",
        "Paket Diskon (Diskon dari Penjual)",
        "Giảm giá từ Combo của Shop",
    ),
    "commission": ("Commission Fee", "ค่าคอมมิชชั่น", "", "Phí cố định"),
    "service_fee": ("Service Fee", "ค่าบริการ", "", "Phí Dịch Vụ"),
    "transaction_fee": ("Transaction Fee", "Transaction Fee", "", "Phí thanh toán|Phí xử lý giao dịch"),
    "buyer": ("Username (Buyer)", "ชื่อผู้ใช้ (ผู้ซื้อ)", "Username (Pembeli)", "Người Mua"),
}
_SHOPEE_SITES = (("English", None), ("Thai", "THB"), ("Indonesian", "IDR"), ("Vietnamese", "VND"))

SHOPEE = tuple(
    Layout(
        f"Shopee order export ({language})",
        Kind.ORDERS,
        {name: tuple(headers[site].split("|")) for name, headers in _SHOPEE.items() if headers[site]},
        required=("order_id", "status", "date", "sku", "quantity", "unit_price"),
        marketplace="shopee",
        currency=currency,
        order_totals=("seller_voucher", "bundle_discount", *FEES),
    )
    for site, (language, currency) in enumerate(_SHOPEE_SITES)
)

# One row for each unit, so there is no quantity.
LAZADA = Layout(
    "Lazada order export",
    Kind.ORDERS,
    {
        "order_id": ("orderNumber",),
        "line_id": ("orderItemId",),
        "date": ("createTime",),
        "status": ("status",),
        "sku": ("sellerSku",),
        "item_id": ("lazadaSku",),
        "product_name": ("itemName",),
        "variation_name": ("variation",),
        "unit_price": ("unitPrice",),
        "seller_voucher": ("sellerDiscountTotal",),
        "bundle_discount": ("bundleDiscount",),
        "buyer": ("customerEmail", "customerName"),
    },
    required=("order_id", "line_id", "date", "status", "sku", "unit_price"),
    marketplace="lazada",
    date_habits={r"^\d\d/\d\d/\d{4} \d\d:\d\d$": "dmy"},
)

# The platform's discount is a voucher that it pays for, so the offered price leaves it out.
TIKTOK = Layout(
    "TikTok Shop order export",
    Kind.ORDERS,
    {
        "order_id": ("Order ID",),
        "status": ("Order Status",),
        "date": ("Created Time",),
        "sku": ("Seller SKU",),
        "item_id": ("SKU ID",),
        "product_name": ("Product Name",),
        "variation_name": ("Variation",),
        "category": ("Product Category",),
        "quantity": ("Quantity",),
        "returned_quantity": ("Sku Quantity of return",),
        "list_price": ("SKU Unit Original Price",),
        "line_total": ("SKU Subtotal Before Discount",),
        "line_discount": ("SKU Seller Discount",),
        "buyer": ("Buyer Username",),
    },
    required=("order_id", "status", "date", "sku", "quantity", "line_total", "line_discount"),
    marketplace="tiktok",
    date_habits={
        r"^\d\d/\d\d/\d{4} \d\d?:\d\d:\d\d [AP]M$": "mdy",
        r"^\d\d/\d\d/\d{4} \d\d:\d\d:\d\d$": "dmy",
    },
)
TIKTOK_NOTE_ROW = "Platform unique order ID."

_PLAIN_REQUIRED = ("order_id", "date", "sku", "quantity")
_PLAIN_OPTIONAL = (
    "category", "status", "shop", "currency", "product", "product_name", "variation_name", "list_price",
    "buyer",
)  # fmt: skip
PLAIN = tuple(
    Layout(
        "order lines",
        Kind.ORDERS,
        _named(*_PLAIN_REQUIRED, price, *_PLAIN_OPTIONAL),
        required=(*_PLAIN_REQUIRED, price),
    )
    for price in ("unit_price", "line_total")
)

PANEL = Layout("panel", Kind.PANEL, _named("date", "sku", *GROUPS, *MEASURES, "currency"), required=REQUIRED)

COSTS = Layout(
    "costs sheet",
    Kind.COSTS,
    {
        "sku": ("sku", "seller sku"),
        "cost": ("cost", "unit cost", "cost price", "cogs", "ต้นทุน", "harga modal", "hpp", "giá vốn"),
        "fee_rate": ("fee rate", "fees", "fee", "commission"),
        "order_fee": ("order fee", "fee per order"),
        "category": ("category",),
        "base_sku": ("base sku", "base item"),
        "pack_size": ("pack size",),
        "min_price": ("min price", "minimum price"),
        "max_price": ("max price", "maximum price"),
        "currency": ("currency",),
    },
    required=("sku", "cost"),
)

LAYOUTS = (*SHOPEE, LAZADA, TIKTOK, *PLAIN, PANEL, COSTS)

# Other downloads that sellers mistake for an order export, each with headers that give it away.
MISTAKES = {
    "an income statement": (
        "Nama Biaya", "Periode Laporan", "Fee Name", "Statement Period", "Payout Completed Date",
        "Total Released Amount", "Total settlement amount", "Order/adjustment ID", "Tanggal Dana Dilepaskan",
    ),
    "a product performance report": ("Product Impression", "Product Visitors (Visit)", "ผู้เข้าชมสินค้า"),
    "a bulk-edit template": ("et_title_product_id", "SpecialPrice", "variation_value"),
}  # fmt: skip

WHERE_TO_DOWNLOAD = (
    "Download the order export instead: My Orders > All > Export on Shopee, Orders > All > Export on Lazada, "
    "or Orders > Manage orders > Export on TikTok Shop."
)

# Patterns over a lower-case status; the first match counts. A buyer's "received, but may still ask for a
# refund until ..." is a sale, and so is an order whose cancellation is only requested.
STATUSES = (
    (Status.COMPLETED, r"^(ผู้ซื้อได้รับสินค้า|pesanan diterima|người mua xác nhận|order received|the buyer)"),
    (Status.COMPLETED, r"^(return|refund)\w*( request)?.(rejected|declined|denied|cancel|fail)"),
    (Status.PLACED, r"^(un|not.(yet.)?)(deliver|confirm|shipp|fulfill?)ed"),
    (Status.PLACED, r"in.?cancel|cancel\w* (pending|request)|pembatalan diajukan|yêu cầu h(ủy|uỷ)|ขอยกเลิก"),
    (
        Status.CANCELLED,
        r"cancel|void|batal|h(ủy|uỷ)|ยกเลิก|fail|gagal|thất bại|ไม่สำเร็จ|shipped.back|scrapped|declined|"
        r"rejected|expired|fraud|unsuccessful|undeliverable|tidak berhasil|không thành công",
    ),
    (
        Status.UNPAID,
        r"unpaid|incomplete|not.paid|to.pay|(awaiting|pending).payment|payment.pending|belum (di)?bayar|"
        r"menunggu pembayaran|(chờ|chưa) thanh toán|ยังไม่.*ชำระ|(รอ|ค้าง|ที่ต้อง).*ชำระ|"
        r"não pago|aguardando pagamento",
    ),
    (Status.RETURNED, r"return|refund|pengembalian|dikembalikan|trả hàng|hoàn tiền|คืน|devol|reembols"),
    (
        Status.PLACED,
        r"to.?(ship|pack)|awaiting|pending|packed|^paid|placed|process|hold|^new|^open|created|approved|"
        r"invoiced|perlu dikirim|dikemas|menunggu|^chờ|cần vận chuyển|"
        r"ที่ต้องจัดส่ง|รอ.*จัดส่ง|a ser enviado|a enviar",
    ),
    (
        Status.COMPLETED,
        r"complete|deliver|confirmed|fulfilled|closed|done|sold|success|selesai|terkirim|diterima|"
        r"hoàn (thành|tất)|đã giao|đã nhận|สำเร็จ|เสร็จ|concluído|entregue",
    ),
    (Status.SHIPPED, r"ship|transit|_3pl|^lost|dikirim|đang giao|vận chuyển|จัดส่ง|enviado|trânsito"),
)
