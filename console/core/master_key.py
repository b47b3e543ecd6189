"""The master key's file. It holds one Fernet key a line. The first encrypts, and all of them decrypt."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings
from django.utils.translation import gettext as _


class MasterKeyError(Exception):
    """The master key is missing, unreadable or wrong. The message says which, and what to do."""


def key_file() -> Path:
    return Path(settings.MASTER_KEY_FILE or settings.DATA_DIR / "master_key")


def read_keys() -> list[bytes]:
    """Read on every use, so that a running console follows a rotation or a restored file."""
    try:
        keys = key_file().read_bytes().removeprefix(b"\xef\xbb\xbf").split()
        MultiFernet(map(Fernet, keys))
    except FileNotFoundError:
        raise problem(_("The master key file %(path)s is missing.")) from None
    except OSError as error:
        raise problem(_("The master key file %(path)s cannot be read: %(cause)s."), error) from None
    except ValueError:
        raise problem(_("The file %(path)s is empty or damaged, and holds no master key.")) from None
    return keys


def write_keys(keys: list[bytes]) -> None:
    path = key_file().resolve()
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        if path.exists() and os.geteuid() == 0:
            # A rotation under sudo must not lock the console's own user out.
            os.fchown(file.fileno(), path.stat().st_uid, path.stat().st_gid)
        file.write(b"\n".join(keys) + b"\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    # The key must be on disk before anything that was encrypted with it.
    with _key_folder() as folder:
        os.fsync(folder)


@contextmanager
def _key_folder() -> Iterator[int]:
    folder = os.open(key_file().resolve().parent, os.O_RDONLY)
    try:
        yield folder
    finally:
        os.close(folder)


@contextmanager
def locked() -> Iterator[None]:
    try:
        with _key_folder() as folder:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
    except OSError as error:
        message = _("The master key file %(path)s cannot be written: %(cause)s. Check its folder.")
        raise MasterKeyError(message % {"path": key_file(), "cause": error.strerror}) from None


def problem(what: str, cause: OSError | None = None) -> MasterKeyError:
    fix = _("Put back the file that belongs with this database. Nothing is lost, and no restart is needed.")
    return MasterKeyError(f"{what % {'path': key_file(), 'cause': cause and cause.strerror}} {fix}")
