"""The two files that load the patch into every interpreter of this environment."""

import sysconfig
from pathlib import Path

MODULE = "_peerwall_boot"


def boot_files() -> dict[Path, bytes]:
    site = Path(sysconfig.get_path("purelib"))
    return {
        site / f"{MODULE}.py": Path(__file__).with_name("boot.py").read_bytes(),
        # .pth files run in name order, and none before this one should get to import the SDK.
        site / "00_peerwall.pth": f"import {MODULE}; {MODULE}.watch()\n".encode(),
    }


def are_installed() -> bool:
    return all(file.exists() for file in boot_files())
