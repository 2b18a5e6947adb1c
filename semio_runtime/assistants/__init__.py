"""Where language models meet Semio: `ask` turns a sentence into a job for review, and `server` serves agents.

Both are thin layers over the Python API, and nothing below imports them.
"""

from semio_runtime.assistants.asking import Draft, ask

__all__ = ["Draft", "ask"]
