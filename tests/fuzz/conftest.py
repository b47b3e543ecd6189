from tests.console.conftest import _fresh_trail, operator  # noqa: F401
