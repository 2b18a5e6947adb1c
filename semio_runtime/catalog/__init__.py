"""Reads a workspace into models, and applies its contracts to records."""

from semio_runtime.catalog.records import Records
from semio_runtime.catalog.workspace import Workspace, find_root, load_workspace

__all__ = ["Records", "Workspace", "find_root", "load_workspace"]
