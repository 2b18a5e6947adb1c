"""The workspace's private folder, `.semio/`."""

from pathlib import Path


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
