import pytest

from agent.web.app import create_app


@pytest.fixture
def app(api_shop):
    return create_app(api_shop.agent)
