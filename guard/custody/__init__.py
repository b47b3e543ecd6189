"""What holds real Honcho keys. It runs apart from the console and from the agents."""
