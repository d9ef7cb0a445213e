import shutil

import pytest

from tests.agent.world import World


@pytest.fixture(scope="session")
def opened(tmp_path_factory):
    """Folders of shops after their first cycle, made once and copied for each test."""
    folders = {}

    def folder_of(by_api):
        if by_api not in folders:
            world = World(tmp_path_factory.mktemp("opened"), by_api)
            world.open_shop()
            world.agent.store.close()
            folders[by_api] = world.config.data_dir
        return folders[by_api]

    return folder_of


def _world(folder, by_api):
    world = World(folder, by_api)
    yield world
    world.agent.store.close()


@pytest.fixture
def api_shop(opened, tmp_path):
    yield from _world(shutil.copytree(opened(True), tmp_path / "data"), by_api=True)


@pytest.fixture
def file_shop(opened, tmp_path):
    yield from _world(shutil.copytree(opened(False), tmp_path / "data"), by_api=False)


@pytest.fixture
def empty(tmp_path):
    yield from _world(tmp_path / "data", by_api=False)
