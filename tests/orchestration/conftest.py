import itertools

import pytest

from tests.support.audit import sample_rows, seed_leads

_NUMBERS = itertools.count()


@pytest.fixture
def new_rows(sandbox):
    """Rows with leads. No other test has their emails or references, so a workspace can serve many tests."""

    def make(count=1):
        mark = f"t{next(_NUMBERS)}"
        rows = [
            row | {"email": f"{mark}-{row['email']}", "reference": f"{mark}-{row['reference']}", "description": "Setup"}
            for row in sample_rows(count)
        ]
        seed_leads(sandbox, rows)
        return rows

    return make
