"""Names for the demo's simulated products, in Thai, Vietnamese and Indonesian."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import product

from agent.context import Clock
from connectors.records import Listing
from connectors.simulated import Scenario, SimulatedConnector

Wares = Mapping[str, tuple[str, str]]  # by category: the kinds, and the things that come in each

THAI: Wares = {
    "Kitchen": ("เซรามิก, ไม้สัก, ทองเหลือง, สแตนเลส, ลายคราม", "กาน้ำชา, ถ้วยชา, ถาด, โถใส่ชา, จานรอง, ช้อนตวง"),
    "Beauty": ("ชาเขียว, มะขาม, ขมิ้น, น้ำผึ้ง, มะพร้าว", "สบู่, สครับ, แชมพู, โลชั่น, มาสก์, ครีม"),
    "Snacks": ("ชาไทย, มัทฉะ, ใบเตย, ทุเรียน, งาดำ", "คุกกี้, ทองม้วน, โมจิ, เวเฟอร์, ขนมเปี๊ยะ, เค้ก"),
}
VIETNAMESE: Wares = {
    "Kitchen": ("tre, gỗ sồi, gốm, sơn mài, thủy tinh", "Khay trà, Tô, Đĩa, Hũ gia vị, Lót ly, Muỗng"),
    "Beauty": ("bưởi, nghệ, trà xanh, sả, dừa", "Dầu gội, Xà phòng, Mặt nạ, Sữa tắm, Kem dưỡng, Son dưỡng"),
    "Snacks": ("dừa, gừng, xoài, sầu riêng, mè đen", "Kẹo, Mứt, Bánh tráng, Bánh quy, Bánh pía, Thạch"),
}
INDONESIAN: Wares = {
    "Kitchen": ("jati, bambu, keramik, kaca, enamel", "Mangkuk, Cangkir, Nampan, Toples, Teko, Piring"),
    "Beauty": ("teh hijau, madu, mawar, kunyit, beras", "Serum, Masker, Toner, Sabun, Pelembap, Lulur"),
    "Snacks": ("pisang, nanas, keju, pandan, cokelat", "Keripik, Dodol, Bolu, Wafer, Pia, Kukis"),
}


class NamedShop(SimulatedConnector):
    """A product beyond the names on offer keeps the simulator's."""

    def __init__(self, scenario: Scenario, seed: int, clock: Clock, wares: Wares) -> None:
        super().__init__(scenario, seed, clock)
        self._names: dict[str, str] = {}
        for category, words in wares.items():
            names = (f"{thing} {kind}" for kind, thing in product(*(each.split(", ") for each in words)))
            listed = self.market.catalogue.names.filter(category=category)["product"].unique().sort()
            self._names |= zip(listed, names, strict=False)

    def listings(self, skus: Collection[str] | None = None) -> list[Listing]:
        return [
            replace(each, name=self._names.get(each.product, each.name)) for each in super().listings(skus)
        ]
