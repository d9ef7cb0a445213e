"""Writing prices, the same for every marketplace: check, group into calls, and tell each SKU's fate."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from decimal import Decimal

from connectors.errors import ConnectorError, NotPermitted, TryLater
from connectors.marketplaces.catalogue import Catalogue, V
from connectors.marketplaces.errors import Locked, Refused, Unanswered, expected_replies
from connectors.marketplaces.paging import chunks
from connectors.records import WriteOutcome, WriteResult

_MOST_SILENCES = 3  # unanswered writes in a row, after which the rest wait for the next round


def write_prices(catalogue: Catalogue[V], prices: Mapping[str, Decimal]) -> list[WriteResult]:
    found = catalogue.find(prices)
    results: dict[str, WriteResult] = {}
    groups: dict[Hashable, list[tuple[V, Decimal]]] = defaultdict(list)
    for sku, price in prices.items():
        if objection := _objection(catalogue, found.get(sku, []), price):
            results[sku] = _failure(sku, objection)
        else:
            variation, exact = found[sku][0], price.quantize(catalogue.rules.price_step)
            groups[catalogue.write_group(variation)].append((variation, exact))
            catalogue.shown.pop(sku, None)

    calls = [chunk for group in groups.values() for chunk in chunks(group, catalogue.skus_per_write)]
    results |= {result.sku: result for result in _send_all(catalogue, calls)}
    return [results[sku] for sku in prices]


def _send_all(catalogue: Catalogue[V], calls: list[list[tuple[V, Decimal]]]) -> Iterator[WriteResult]:
    """A later result for a SKU replaces an earlier one. Raises only if nothing can have been written."""
    stopped: ConnectorError | None = None
    sent, silences = False, 0
    while calls:
        changes = calls.pop(0)
        skus = [variation.listing.sku for variation, _ in changes]
        failures: Mapping[str, ConnectorError]
        try:
            if stopped:
                raise stopped
            with expected_replies():
                failures = catalogue.send(changes)
            silences = 0
        except Refused as error:
            if half := len(changes) // 2:  # one bad SKU can fail a whole call
                calls[:0] = changes[:half], changes[half:]
            failures = dict.fromkeys(skus, error)
        except NotPermitted as error:  # list prices and discounts have separate permissions
            failures = dict.fromkeys(skus, Refused(str(error)))
        except ConnectorError as error:
            silences += 1
            if not sent and not isinstance(error, Unanswered):
                raise
            if silences >= _MOST_SILENCES or not isinstance(error, Unanswered):
                stopped = error
            failures = dict.fromkeys(skus, error)
        sent = True
        for sku in skus:
            failure = failures.get(sku)
            yield _failure(sku, failure) if failure else WriteResult(sku, WriteOutcome.ACCEPTED)


def _objection(catalogue: Catalogue[V], variations: list[V], price: Decimal) -> ConnectorError | None:
    if not variations:
        return Refused("The shop has no listing with this SKU.")
    if len(variations) > 1:
        return Refused(f"{len(variations)} variations share this SKU; give each a code of its own.")
    listing, step = variations[0].listing, catalogue.rules.price_step
    if variations[0].barred:
        return Locked(variations[0].barred)
    # If a discount has just lapsed, a price meant for it would otherwise become the list price.
    if catalogue.shown.get(listing.sku) not in (None, (listing.price, listing.list_price)):
        return TryLater("The price has changed since it was read.")
    if listing.currency != (currency := catalogue.session.shop.currency):
        return Refused(f"The listing is in {listing.currency}, the shop in {currency}.")
    if not price.is_finite() or not 0 < price < 10**12 or price % step:
        return Refused(f"{price} is not a price in steps of {step} {listing.currency}.")
    if listing.price < listing.list_price <= price:
        return Refused(f"A discount price must stay below the list price, {listing.list_price}.")
    return None


def _failure(sku: str, error: ConnectorError) -> WriteResult:
    outcomes: dict[type, WriteOutcome] = {Locked: WriteOutcome.LOCKED, Refused: WriteOutcome.REFUSED}
    return WriteResult(sku, outcomes.get(type(error), WriteOutcome.UNKNOWN), str(error))
