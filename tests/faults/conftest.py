from tests.broker.conftest import prepare  # noqa: F401
from tests.console.conftest import _fresh_trail, enrol, let_pass, operator, sales  # noqa: F401
from tests.guard.conftest import alice, guard, new_guard, open_guard, state_dir  # noqa: F401
from tests.reporting.conftest import relay  # noqa: F401
