import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.fernet import Fernet
from sqlalchemy import insert
from sqlalchemy.exc import OperationalError

from agent.credentials import KEY_FILE, KEY_VARIABLE, LEASE, Vault
from agent.services import shops
from agent.store.tables import credentials
from connectors.errors import InputError, PauseShop, TryLater
from connectors.marketplaces.transport import ATTEMPTS
from tests.agent.world import ANA, SHOP
from tests.connectors.marketplaces.fakes.server import APP_SECRET, Fault


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def connected(rig):
    rig.connect()


def works(connector):
    return [listing.sku for listing in connector.listings()] == ["MUG"]


def failing_once(monkeypatch, error):
    """The next attempt to store new tokens fails."""
    unlock = Vault.unlock

    def fail(vault, account):
        monkeypatch.setattr(Vault, "unlock", unlock)
        raise error

    monkeypatch.setattr(Vault, "unlock", fail)


def test_no_file_holds_a_secret_and_only_its_owner_can_read_the_key(rig):
    rig.shop.clock.advance(hours=5)
    assert works(rig.connector())

    stored = b"".join(path.read_bytes() for path in rig.config.data_dir.iterdir() if path.is_file())
    assert not [secret for secret in [APP_SECRET, *rig.fake.issued] if secret.encode() in stored]
    assert (rig.config.data_dir / KEY_FILE).stat().st_mode & 0o077 == 0


def test_a_lost_key_pauses_the_shop_until_consent_is_given_again(rig):
    connector = rig.connector()
    (rig.config.data_dir / KEY_FILE).unlink()
    with pytest.raises(PauseShop, match=KEY_FILE):
        connector.listings()

    rig.connect()
    assert works(connector)


def test_the_key_can_come_from_the_environment(rig, monkeypatch):
    (rig.config.data_dir / KEY_FILE).unlink()
    monkeypatch.setenv(KEY_VARIABLE, Fernet.generate_key().decode())
    rig.connect()
    assert works(rig.connector())
    assert not (rig.config.data_dir / KEY_FILE).exists()

    monkeypatch.setenv(KEY_VARIABLE, "too short")
    with pytest.raises(InputError, match="32 bytes"):
        rig.connector()


def test_tokens_copied_to_another_shop_are_of_no_use(rig):
    shops.create_shop(rig.agent, "other", ANA, marketplace="shopee", currency="THB")
    with rig.agent.store.write() as db:
        db.execute(insert(credentials), {"shop": "other", "ciphertext": rig.rows(credentials)[0].ciphertext})

    with pytest.raises(PauseShop):
        rig.connector(shop_id="other")


def test_processes_that_find_the_token_lapsed_together_refresh_it_once(rig):
    connectors = [rig.connector(rig.another_process(), sleep=lambda s: time.sleep(s / 4)) for _ in range(4)]
    rig.shop.clock.advance(hours=5)
    together = threading.Barrier(len(connectors))

    with ThreadPoolExecutor(len(connectors)) as pool:
        assert all(pool.map(lambda connector: together.wait() >= 0 and works(connector), connectors))
    assert rig.fake.count(rig.fake.refresh) == 1


def test_a_crash_after_the_token_was_spent_does_not_lose_the_shop(rig, monkeypatch):
    rig.fake.fail("get_item_list", Fault.EXPIRED_TOKEN)
    failing_once(monkeypatch, Killed)
    with pytest.raises(Killed):
        rig.connector().listings()

    restarted = rig.connector(rig.another_process())
    with pytest.raises(TryLater, match="Another process"):
        restarted.listings()
    rig.shop.clock.advance(seconds=LEASE.seconds + 1)
    restarted.session.account()  # finishes the refresh unprompted, while the marketplace still replays it

    rig.shop.clock.advance(days=20)
    assert works(restarted)


def test_new_tokens_are_kept_until_the_store_takes_them(rig, monkeypatch):
    connector = rig.connector()
    rig.shop.clock.advance(hours=5)
    failing_once(monkeypatch, OperationalError("UPDATE", {}, OSError("disk full")))
    with pytest.raises(OperationalError):
        connector.listings()

    rig.shop.clock.advance(days=1)  # too late to replay the spent token
    assert works(connector)
    assert works(rig.connector(rig.another_process()))


def test_a_refresh_whose_answers_are_all_lost_is_finished_on_the_next_call(rig):
    rig.shop.clock.advance(hours=5)
    rig.fake.fail(rig.fake.refresh, Fault.LOST_ANSWER, times=ATTEMPTS)
    with pytest.raises(TryLater):
        rig.connector().listings()

    assert works(rig.connector(rig.another_process()))
    assert rig.rows(credentials)[0].refreshing_until is None


def test_a_slow_refresh_never_overwrites_a_new_consent(rig):
    slow = Vault(rig.another_process(), SHOP)
    old = slow.lock()
    rig.connect()

    slow.unlock(old)

    assert Vault(rig.agent, SHOP).link().account.tokens != old.tokens


def test_a_lease_taken_under_a_wrong_clock_blocks_nobody(rig):
    rig.shop.clock.advance(days=400)
    Vault(rig.another_process(), SHOP).lock()
    rig.shop.clock.advance(days=-400)

    assert works(rig.connector())
