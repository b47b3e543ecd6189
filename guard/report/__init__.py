"""What the guard tells the console, and how it gets there."""
