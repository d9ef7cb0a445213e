"""Known signatures, each checked against an independent signer."""

from datetime import UTC, datetime
from urllib.parse import parse_qsl

import pytest

from connectors.errors import InputError
from connectors.marketplaces.account import Account, App, Tokens
from connectors.marketplaces.api import Call, Consent
from connectors.marketplaces.registry import MARKETPLACES
from tests.connectors.marketplaces.fakes import no_sleep


def api_at(name, seconds):
    return MARKETPLACES[name].api(lambda: datetime.fromtimestamp(seconds, UTC), no_sleep)


def account(key, secret, token, **more):
    return Account(App(key, secret), Tokens(token, "refresh", datetime.max), "7654321", **more)


def test_shopee_signs_shop_calls():
    shop = account("1234567", "demo-partner-key-0001", "demotoken")
    url = api_at("shopee", 1700000000).sign(Call("POST", "product/update_price", body={}), shop).url

    assert url.host == "partner.shopeemobile.com"
    assert url.params["sign"] == "a5dffc2cfdb7881e09be44d8de7f0931cdacc95c09cb21c53e175bc51f2aafd5"


def test_shopee_signs_token_calls_without_the_shop():
    app = App("1234567", "demo-partner-key-0001")
    url = api_at("shopee", 1700000000)._signed(Call("POST", "auth/token/get", body={}), app, {}).url

    assert url.params["sign"] == "afb30af492871c25032fa6b1f7451aa138929b3e797f832869bf0b3a31e18de7"


def test_lazada_signs_a_query_and_leaves_out_empty_values():
    query = {"limit": 100, "offset": 0, "update_after": "2026-01-01T00:00:00+08:00", "status": ""}
    shop = account("100200", "demo-secret", "tok-demo", region="MY")
    url = api_at("lazada", 1767225600).sign(Call("GET", "/orders/get", query), shop).url

    assert str(url).startswith("https://api.lazada.com.my/rest/orders/get?")
    assert b"%2B08" in url.query
    assert url.params["sign"] == "265BE204BA695A6BE5EF310D0F2958C4011720B8AAA275E4EE073216DF54E8BD"


def test_lazada_signs_a_form_as_utf8():
    payload = (
        "<Request><Product><Skus><Sku><ItemId>111</ItemId><SkuId>222</SkuId><SellerSku>CÀ-PHÊ 1</SellerSku>"
        "<Price>25.90</Price></Sku></Skus></Product></Request>"
    )
    call = Call("POST", "/product/price_quantity/update", body={"payload": payload})
    request = api_at("lazada", 1767225600).sign(
        call, account("100200", "demo-secret", "tok-demo", region="VN")
    )

    form = dict(parse_qsl(request.read().decode()))
    assert form["sign"] == "D9BCD9855A0BDB5BA4F125952C8C9C981BC0DDDF1A959E001278C5B4C64CF0DE"


@pytest.mark.parametrize(
    ("call", "cipher", "expected"),
    [
        (
            Call("GET", "/authorization/202309/shops"),
            "",
            "4186e83b7219cb4eb6a3cd4b74268c33f0892ddfe79bc05d4b9d25fdeb4b7fce",
        ),
        (
            Call(
                "POST",
                "/order/202309/orders/search",
                {"page_size": 100, "page_token": "ab+c/d=="},
                {"update_time_ge": 1767139200},
            ),
            "ROW_demo",
            "274f5edcd220a8495f770cf2fe411a576628d91c42d95c5be166fd4a857933a4",
        ),
    ],
)
def test_tiktok_signs_the_query_and_the_exact_body(call, cipher, expected):
    url = (
        api_at("tiktok", 1767225600).sign(call, account("demokey", "demo-secret", "token", cipher=cipher)).url
    )

    assert url.host == "open-api.tiktokglobalshop.com"
    assert url.params["sign"] == expected


@pytest.mark.parametrize(
    ("name", "currency", "page"),
    [
        ("shopee", "THB", "https://open.shopee.com/auth?"),
        ("lazada", "THB", "https://auth.lazada.com/oauth/authorize?"),
        ("tiktok", "THB", "https://services.tiktokshop.com/open/authorize?"),
        ("tiktok", "USD", "https://services.us.tiktokshop.com/open/authorize?"),
    ],
)
def test_consent_links_carry_the_state_and_never_the_secret(name, currency, page):
    url = api_at(name, 0).consent_url(
        App("123", "hush"), Consent("s7", currency, "https://seller.example/back")
    )

    assert url.startswith(page)
    assert "state=s7" in url
    assert "hush" not in url


@pytest.mark.parametrize(
    "url",
    ["http://api.example", "http://127.0.0.1.example", "api.example", "https://", "https://a.example/?x=1"],
)
def test_tokens_are_never_sent_in_the_clear_or_to_a_malformed_address(url):
    with pytest.raises(InputError, match="https"):
        App("123", "hush", url)
