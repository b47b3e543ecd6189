"""The first page: whether each of the five rules holds, and what to do next."""
