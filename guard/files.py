"""Reading files as editors save them, and writing files that their rightful owner can still use."""

import codecs
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def read_text(path: Path) -> str:
    data = path.read_bytes()
    return data.decode(
        "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    )


def adopt(path: Path, like: Path) -> None:
    """When root makes a file in someone's folder, hand it to them, or they could not open it."""
    if os.geteuid() == 0:
        owner = like.stat()
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


@contextmanager
def adopting_new_files(folder: Path) -> Iterator[None]:
    """For other people's code that, run by root, makes files in the top two levels of someone's folder."""

    def listing() -> set[Path]:
        return {*folder.glob("*"), *folder.glob("*/*")} if os.geteuid() == 0 else set()

    before = listing()
    try:
        yield
    finally:
        for path in listing() - before:
            with suppress(FileNotFoundError):
                if not path.parent.is_symlink():
                    adopt(path, like=folder)


def make_folder(path: Path, mode: int = 0o700) -> None:
    if not path.is_dir():
        make_folder(path.parent, 0o755)
        path.mkdir(mode, exist_ok=True)
        adopt(path, like=path.parent)


def replace_file(path: Path, content: bytes, mode: int = 0o600) -> None:
    """Write atomically. A file that exists keeps its owner and mode."""
    path = path.resolve()
    make_folder(path.parent, 0o755)
    exists = path.exists()
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(descriptor)
        draft.chmod(path.stat().st_mode & 0o7777 if exists else mode)
        adopt(draft, like=path if exists else path.parent)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
