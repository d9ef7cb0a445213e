from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.errors import TryLater
from connectors.marketplaces.paging import Page, changed_rows, rows
from connectors.marketplaces.values import shares


@given(
    times=st.lists(st.integers(0, 15), max_size=40),
    leavers=st.dictionaries(st.integers(0, 60), st.integers(0, 39), max_size=9),
    newest_first=st.booleans(),
)
def test_no_row_is_lost_or_repeated_whichever_rows_leave_between_pages(times, leavers, newest_first):
    table, calls = dict(enumerate(times)), iter(range(10**6))

    def fetch(start, end, token):
        table.pop(leavers.get(next(calls)), None)
        found = sorted(
            (key for key, at in table.items() if start <= at < end), key=table.get, reverse=newest_first
        )
        offset = int(token or 0)
        return Page.at_offset([{"id": key} for key in found[offset : offset + 3]], offset, len(found))

    found = [row["id"] for page in changed_rows(fetch, "id", 0, 16) for row in page]

    assert set(found) >= set(table)
    assert len(found) == len(set(found))


def test_pages_that_go_round_in_a_circle_end_in_an_error():
    with pytest.raises(TryLater, match="circle"):
        list(rows(lambda token: Page([{}], "b" if token == "a" else "a")))


@given(st.decimals(0, 10**9, places=2), st.lists(st.decimals(0, 10**7, places=2), min_size=1, max_size=8))
def test_shares_add_up_and_follow_their_weights(total, weights):
    parts = shares(total, weights)

    assert sum(parts) == total
    if any(weights):
        exact = (total * weight / sum(weights) for weight in weights)
        assert all(abs(part - share) <= Decimal("0.0002") for part, share in zip(parts, exact, strict=True))
