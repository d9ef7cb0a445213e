import logging
import traceback
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest

from connectors.errors import ConnectorError, PauseShop, TryLater
from connectors.marketplaces.transport import ATTEMPTS
from tests.connectors.marketplaces.fakes import connector_of
from tests.connectors.marketplaces.fakes.server import APP_SECRET, FAILURES, ApiError, Fault
from tests.connectors.marketplaces.fakes.shop import Clock


def another(fake, connector, clock=None, **changes):
    """A connector with the same consent, and the list of the pauses that it takes."""
    pauses = []
    account = replace(connector.session.account(), **changes)
    return closing(connector_of(fake.name, account, clock or fake.shop.clock, pauses.append)), pauses


def test_a_read_outlasts_every_kind_of_failure(shop, fake, connector):
    shop.add_variant("MUG", 100)
    for fault in FAILURES:
        fake.fail("product", fault)

    assert [listing.sku for listing in connector.listings()] == ["MUG"]


def test_retries_are_bounded_and_back_off(fake, connector):
    opened, pauses = another(fake, connector)
    fake.fail("", Fault.BROKEN, times=100)

    with opened as patient, pytest.raises(TryLater, match="HTTP 502"):
        patient.listings()

    waits = [pause for pause in pauses if pause >= 1]
    assert fake.count() == ATTEMPTS
    assert waits == sorted(waits)
    assert len(waits) == ATTEMPTS - 1
    assert sum(waits) < 60


def test_calls_are_paced(shop, fake, connector):
    shop.add_variant("MUG", 100)
    opened, pauses = another(fake, connector)

    with opened as paced:
        paced.listings()

    assert pauses
    assert max(pauses) <= 0.2


def test_retry_after_is_obeyed_and_a_long_one_holds_no_worker(shop, fake, connector):
    opened, pauses = another(fake, connector)
    with opened as obedient:
        fake.retry_after = 12
        fake.fail("", Fault.THROTTLED)
        obedient.listings()
        assert max(pauses) == 12

        fake.retry_after = 600
        fake.fail("", Fault.THROTTLED)
        fake.calls.clear()
        for _ in range(2):
            with pytest.raises(TryLater):
                obedient.listings()
        assert (fake.count(), max(pauses)) == (1, 12)

        shop.clock.advance(seconds=601)
        assert obedient.listings() == []


def test_tokens_are_refreshed_before_they_lapse(shop, fake, connector):
    first = connector.session.account().tokens
    shop.clock.advance(seconds=fake.access_life - 60)

    connector.listings()
    connector.listings()

    assert fake.count(fake.refresh) == 1
    assert connector.session.account().tokens.access != first.access
    assert connector.session.account().tokens.consent_expires_at == first.consent_expires_at


def test_a_lapsed_consent_pauses_the_shop_and_says_what_to_do(shop, fake, connector):
    shop.clock.advance(seconds=fake.refresh_life + 1)

    with pytest.raises(PauseShop, match="pricepilot connect mugs"):
        connector.listings()


def test_a_wrong_secret_pauses_the_shop_without_retries(fake, connector):
    app = replace(connector.session.account().app, secret="mistyped")

    with another(fake, connector, app=app)[0] as wrong, pytest.raises(PauseShop):
        wrong.listings()

    assert fake.count() == 1


def test_a_wrong_clock_is_not_a_lost_consent(shop, fake, connector):
    slow = Clock(shop.clock() - timedelta(hours=3))

    with another(fake, connector, slow)[0] as late, pytest.raises(TryLater, match=r"(?i)timestamp"):
        late.listings()


def test_no_secret_reaches_a_log_or_an_error(shop, fake, connector, caplog):
    caplog.set_level(logging.DEBUG)
    shown = [repr(connector.session.account()), repr(connector.session.shop)]

    def fail():
        with pytest.raises(ConnectorError) as caught:
            connector.listings()
        shown.extend(traceback.format_exception(caught.value))

    fake.fail("", ApiError("404404", f"Can't serve {connector.session.account().tokens.access}"))
    fail()
    fake.fail("", Fault.LOST_ANSWER, times=ATTEMPTS)
    fail()
    fake.access_tokens.clear()
    fake.refresh_tokens.clear()
    fail()

    text = "".join([caplog.text, *shown])
    assert "HTTP Request" in text
    assert not [secret for secret in [APP_SECRET, *fake.issued] if secret in text]
