"""What every part of the console stands on: its processes, middleware and page furniture."""
