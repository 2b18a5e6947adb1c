from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from semio_runtime.model.policy import Budget
from tests.support.stores import closed, opened

NONE = Budget(run=1)


def test_the_tightest_of_job_and_workspace_applies(store):
    closed(store, actual="0.1")
    closed(store, actual="0.2", job="other")
    closed(store, actual="0.3", parts=("a", "b"))
    closed(store, actual="50", started=datetime.now(UTC) - timedelta(days=40))
    assert store.budgets.available("bill", NONE, NONE) is None
    assert store.budgets.available("bill", Budget(day=1), NONE) == Decimal("0.7")
    assert store.budgets.available("bill", Budget(month=9), Budget(month=1)) == Decimal("0.9")
    assert store.budgets.available("bill", Budget(day=Decimal("0.1")), NONE) == 0


def test_a_new_utc_day_renews_the_day_but_not_the_month(store):
    closed(store, actual="8", started=datetime(2027, 3, 1, 23, 59, tzinfo=UTC))
    run = opened(store, started=datetime(2027, 3, 2, 0, 1, tzinfo=UTC))
    assert store.budgets.reserve(run, Decimal(1), 99, Budget(day=10, month=15), NONE) == 7


def test_parallel_runs_cannot_overspend(store):
    def reserve(_):
        run = opened(store)
        return sum(store.budgets.reserve(run, Decimal("0.3"), 4, Budget(day=10), NONE) for _ in range(4))

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(reserve, range(4))) == 33


def test_a_reservation_ends_with_its_run_but_spending_stays(store, lapse):
    def left():
        return store.budgets.available("bill", Budget(day=100), NONE)

    run = opened(store)
    store.runs.beat(run.model_copy(update={"actual": Decimal(5)}))
    assert store.budgets.reserve(run, Decimal(2), 20, Budget(day=100), NONE) == 20
    assert left() == 55
    store.budgets.release(run, Decimal(10))
    assert left() == 65
    lapse(run)
    assert left() == 95
    assert store.receipts.get(run.id).receipt.status == "crashed"
    assert left() == 95
    store.runs.close(run.model_copy(update={"actual": Decimal(7), "status": "completed"}))
    assert left() == 93
