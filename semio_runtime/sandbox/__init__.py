"""Stateful stand-ins for the vendors, served on loopback, with faults on demand."""

from semio_runtime.sandbox.control import Control, ControlError
from semio_runtime.sandbox.server import Sandbox, serve

__all__ = ["Control", "ControlError", "Sandbox", "serve"]
