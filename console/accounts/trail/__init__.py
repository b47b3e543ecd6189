"""What operators did, in a keyed hash chain whose key and head are kept outside the database."""

from console.accounts.trail.checking import Break, Verification, verify
from console.accounts.trail.reading import entries
from console.accounts.trail.seals import Head
from console.accounts.trail.writing import append, head, record

__all__ = ["Break", "Head", "Verification", "append", "entries", "head", "record", "verify"]
