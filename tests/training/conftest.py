import pytest
from support.training import save_scenes


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return save_scenes(tmp_path_factory.mktemp("photos"))
