"""The Python API. The command line and the MCP server call this, and nothing below it.

Layers that are slow to import (the store, HTTP, Prefect) are imported by the methods that need them.
"""

from semio_runtime.api.semio import Semio

__all__ = ["Semio"]
