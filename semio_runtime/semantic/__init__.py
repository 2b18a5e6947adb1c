"""OpenAPI documents in; metadata and contracts out."""

from semio_runtime.semantic.builder import build
from semio_runtime.semantic.report import BuildReport

__all__ = ["BuildReport", "build"]
