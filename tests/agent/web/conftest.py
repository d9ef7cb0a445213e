import pytest
from argon2 import PasswordHasher

from agent.services import operators
from agent.web.app import create_app


@pytest.fixture
def app(api_shop):
    return create_app(api_shop.agent)


@pytest.fixture(autouse=True)
def quick_hashes(monkeypatch):
    """The same algorithm, without the cost that is its purpose."""
    monkeypatch.setattr(operators, "_hasher", PasswordHasher(time_cost=1, memory_cost=64, parallelism=1))
