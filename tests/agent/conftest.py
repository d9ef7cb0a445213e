import shutil
from functools import cache

import pytest

from tests.agent.world import World
from tests.servers import postgres_running

DATABASES = ["sqlite", pytest.param("postgresql", marks=pytest.mark.system)]


@pytest.fixture(scope="session")
def postgres():
    with postgres_running() as server:
        yield server


@pytest.fixture(params=DATABASES)
def database(request):
    """Every test of a store runs on both. The server, or None for SQLite."""
    return request.getfixturevalue("postgres") if request.param == "postgresql" else None


@pytest.fixture(params=DATABASES)
def other_url(request):
    """Of an empty store, on each database whichever `database` is."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None


@pytest.fixture(scope="session")
def opened(tmp_path_factory):
    """Folders of shops after their first cycle, made once and copied for each test."""

    @cache
    def folder_of(by_api, server=None):
        url = server and server.new_database(f"opened_{by_api}")
        world = World(tmp_path_factory.mktemp("opened"), by_api, store_url=url)
        world.open_shop()
        world.agent.store.close()
        return world.config.data_dir

    return lambda by_api, server=None: folder_of(by_api, server)


def _world(folder, by_api, url):
    world = World(folder, by_api, store_url=url)
    yield world
    world.agent.store.close()


def _copy(opened, by_api, server, tmp_path):
    folder = shutil.copytree(opened(by_api, server), tmp_path / "data")
    yield from _world(folder, by_api, server and server.new_database(copy_of=f"opened_{by_api}"))


@pytest.fixture
def api_shop(opened, database, tmp_path):
    yield from _copy(opened, True, database, tmp_path)


@pytest.fixture
def file_shop(opened, database, tmp_path):
    yield from _copy(opened, False, database, tmp_path)


@pytest.fixture
def empty(database, tmp_path):
    yield from _world(tmp_path / "data", False, database and database.new_database())
