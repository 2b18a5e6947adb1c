"""Loads the catalog."""

from pathlib import Path

from semio_runtime.catalog.assembling import Assembled, assemble
from semio_runtime.catalog.sources import collect, find_folders
from semio_runtime.model.settings import Settings


def load_catalog(root: Path, settings: Settings) -> Assembled:
    return assemble(collect(find_folders(root)), settings, root)
