from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.config import Config
from agent.currencies import MARKETS, symbol
from agent.shop import Shop
from agent.web import formats

NOW = datetime(2026, 6, 4, 18, 30, tzinfo=UTC)
CONFIG = Config()


def shop(currency):
    return Shop(SimpleNamespace(id="shop", settings={"currency": currency}), CONFIG, NOW)


@pytest.mark.parametrize(
    ("amount", "currency", "text"),
    [
        (Decimal("1290.0000"), "THB", "฿1,290"),
        (Decimal("129.5"), "THB", "฿129.50"),
        (Decimal(129000), "VND", "₫129,000"),
        (Decimal(59900), "IDR", "Rp59,900"),
        (Decimal(12), "MYR", "RM12.00"),
        (Decimal("9.9"), "SGD", "SGD\N{NO-BREAK SPACE}9.90"),
        (Decimal("0.125"), None, "0.125"),
        (-1234.5678, "PHP", "−₱1,235"),
        (-0.001, "THB", "฿0.00"),
        (float("nan"), "THB", "–"),
    ],
)
def test_money(amount, currency, text):
    assert formats.money(amount, shop(currency)) == text


@given(st.decimals(0, 10**11, places=4), st.sampled_from([None, "USD", "EUR", *MARKETS]))
def test_a_price_is_never_rounded(price, currency):
    text = formats.money(price, shop(currency)).removeprefix(symbol(currency))
    assert Decimal(text.replace(",", "")) == price == Decimal(formats.plain(price))


def test_times_are_the_shops():
    assert formats.moment(NOW, shop("VND")) == "5 Jun 2026, 01:30"
    assert formats.moment(NOW) == "4 Jun 2026, 18:30 UTC"
    assert formats.days_ago(NOW.date(), shop("THB")) == "yesterday"


def test_a_chosen_share_and_a_return_keep_their_decimals():
    assert [formats.stated(share) for share in (Decimal("0.025"), 0.035, 0.2)] == ["2.5%", "3.5%", "20%"]
    assert formats.per_unit(0.4, shop("VND")) == "₫0.40"
