#!/usr/bin/env python
"""The same as the `peerwall` command."""

from console.cli import main

if __name__ == "__main__":
    main()
