"""What a step does to a batch of rows. It knows no Prefect and no vendor."""

from semio_runtime.execution.order import Order, Rows, open_store, prepare
from semio_runtime.execution.parts import combine
from semio_runtime.execution.run import Run
from semio_runtime.execution.state import Chunk

__all__ = ["Chunk", "Order", "Rows", "Run", "combine", "open_store", "prepare"]
