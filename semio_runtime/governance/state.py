"""The workspace's private folder, `.semio/`."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

KEY_FILE = "key"
STORE_FILE = "store.db"


def state_folder(root: Path) -> Path:
    return root / ".semio"


def make_state_folder(root: Path) -> Path:
    """Return the folder, which only its owner can enter and which Git leaves out."""
    folder = state_folder(root)
    if not (folder / ".gitignore").exists():
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        (folder / ".gitignore").write_text("*\n")
    return folder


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
