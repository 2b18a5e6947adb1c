"""`python -m semio_runtime` is the `semio` command."""

import sys

from semio_runtime.cli import main

sys.exit(main())
