"""A simulated Honcho and demo agents, which the tests use too."""
