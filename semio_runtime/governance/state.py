"""The names of the key and the store in `.semio/`, and locks on files there."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

KEY_FILE = "key"
STORE_FILE = "store.db"


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Exclude other threads and processes on this machine. The system lets go if the holder dies."""
    while True:
        with path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            # Each holder removes the file, so that they do not pile up. Whoever waited on a removed one starts again.
            if os.fstat(file.fileno()).st_nlink:
                try:
                    yield
                finally:
                    path.unlink(missing_ok=True)
                return
