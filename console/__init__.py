"""The operator's console. Importing this package must not import Django."""
