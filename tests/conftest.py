pytest_plugins = ["tests.honcho_fixtures", "tests.console_fixtures"]
