import pytest

from tests.custody.keeper import add_data, running_keeper
from tests.guard.cast import WORKSPACE


@pytest.fixture
def old(honcho):
    add_data(honcho.url, honcho.admin_key)
    return honcho.mint_key(WORKSPACE)


@pytest.fixture
def new(honcho):
    return honcho.mint_key(WORKSPACE)


@pytest.fixture
def keeper(honcho, old):
    with running_keeper(honcho.url) as keeper:
        keeper.hold(f"HONCHO_API_KEY={old}\n")
        keeper.look("admin")
        yield keeper
