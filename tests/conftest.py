import pytest

pytest_plugins = ["tests.honcho_fixtures", "tests.console_fixtures"]

SLOWEST_FIRST = ("hermes", "browser", "faults", "deploy", "releases", "reporting")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """So that no worker is left with a long file once the others are done."""
    ranks = {folder: rank for rank, folder in enumerate(SLOWEST_FIRST)}
    items.sort(key=lambda item: ranks.get(item.path.parent.name, len(ranks)))
