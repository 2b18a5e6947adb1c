"""The billing job as people write it without Semio, for the benchmarks to compare with. It shares no code with Semio.

For each row (email, reference, amount, currency, description): find the Salesforce lead, find or create the customer,
and issue one invoice, in Stripe or in QuickBooks. The calls are written once and driven in three ways:

    bill_one     a Prefect flow for one row, a task a call
    bill_mapped  a Prefect flow that maps a task over each call, with retries and idempotency keys
    bill_bare    an asyncio loop with no retries, keys or records

The flows use the Prefect server that is configured. As a process, for runs that are to be killed:

    python -m benchmarks.baselines mapped http://127.0.0.1:8100 stripe rows.csv
"""

import argparse
import asyncio
import csv
import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
os.environ["PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY"] = "false"

import httpx
from iso4217 import Currency
from prefect import flow, task, unmapped
from prefect.cache_policies import NO_CACHE
from prefect.task_runners import ThreadPoolTaskRunner

CONCURRENCY = 64
TIMEOUT_SECONDS = 10
RETRY_DELAYS = [0.5, 1.0, 2.0, 4.0, 8.0]

SALESFORCE = "/salesforce/services/data/v67.0"
STRIPE = "/stripe/v1"
QUICKBOOKS = "/quickbooks/v3/company/1"
HEADERS = {"Authorization": "Bearer sandbox", "Accept": "application/json"}
SERVICE_ITEM = "1"

Row = dict[str, Any]
"""The input's columns, and what each call so far has found."""


@dataclass(frozen=True)
class Call:
    """A request, and how to pick its result from the answer. `key` names a write, the same on every attempt."""

    method: str
    path: str
    pick: Callable[[Any], Any]
    params: dict[str, Any] = field(default_factory=dict)
    data: dict[str, Any] | None = None
    json: dict[str, Any] | None = None
    key: str | None = None

    def request(self, client: httpx.Client | httpx.AsyncClient, keyed: bool) -> httpx.Request:
        params, headers = dict(self.params), {}
        if keyed and self.key:
            digest = hashlib.sha256(self.key.encode()).hexdigest()[:48]
            if self.path.startswith(STRIPE):
                headers["Idempotency-Key"] = digest
            else:
                params["requestid"] = digest
        return client.build_request(
            self.method, self.path, params=params, headers=headers, data=self.data, json=self.json
        )

    def result(self, response: httpx.Response) -> Any:
        return self.pick(response.raise_for_status().json())


def quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def find_lead(row: Row) -> Call:
    def only(answer: Any) -> str:
        if answer["totalSize"] != 1:
            raise LookupError(f"{answer['totalSize']} leads match")
        return str(answer["records"][0]["Name"])

    query = f"SELECT Id, Name FROM Lead WHERE Email = {quoted(row['email'])}"
    return Call("GET", f"{SALESFORCE}/query", only, {"q": query})


def stripe_write(path: str, key: str, data: dict[str, Any]) -> Call:
    return Call("POST", STRIPE + path, lambda answer: answer["id"], data=data, key=key)


def find_stripe_customer(row: Row) -> Call:
    def first(answer: Any) -> str | None:
        return next((customer["id"] for customer in answer["data"]), None)

    return Call("GET", f"{STRIPE}/customers", first, {"email": row["email"].lower(), "limit": 1})


def create_stripe_customer(row: Row) -> Call:
    email = row["email"].lower()
    return stripe_write("/customers", f"customer {email}", {"email": email, "name": row["name"]})


def create_draft(row: Row) -> Call:
    data = {
        "customer": row["customer"],
        "currency": row["currency"].lower(),
        "collection_method": "send_invoice",
        "days_until_due": 30,
        "auto_advance": "false",
        "metadata[reference]": row["reference"],
    }
    return stripe_write("/invoices", f"draft {row['reference']}", data)


def add_item(row: Row) -> Call:
    data = {
        "customer": row["customer"],
        "invoice": row["draft"],
        "amount": int(Decimal(str(row["amount"])).scaleb(Currency(row["currency"].upper()).exponent)),
        "currency": row["currency"].lower(),
        "description": row.get("description", ""),
    }
    return stripe_write("/invoiceitems", f"item {row['reference']}", data)


def finalize(row: Row) -> Call:
    return stripe_write(f"/invoices/{row['draft']}/finalize", f"finalize {row['reference']}", {})


def quickbooks_write(entity: str, key: str, body: dict[str, Any]) -> Call:
    path = f"{QUICKBOOKS}/{entity.lower()}"
    return Call("POST", path, lambda answer: answer[entity]["Id"], {"minorversion": 75}, json=body, key=key)


def find_quickbooks_customer(row: Row) -> Call:
    def first(answer: Any) -> str | None:
        return next((customer["Id"] for customer in answer["QueryResponse"].get("Customer", ())), None)

    query = f"select * from Customer where PrimaryEmailAddr = {quoted(row['email'].lower())}"
    return Call("GET", f"{QUICKBOOKS}/query", first, {"query": query, "minorversion": 75})


def create_quickbooks_customer(row: Row) -> Call:
    email = row["email"].lower()
    body = {"DisplayName": f"{row['name']} ({email})", "PrimaryEmailAddr": {"Address": email}}
    return quickbooks_write("Customer", f"customer {email}", body)


def create_invoice(row: Row) -> Call:
    line = {
        "DetailType": "SalesItemLineDetail",
        "Amount": float(row["amount"]),
        "Description": row.get("description", ""),
        "SalesItemLineDetail": {"ItemRef": {"value": SERVICE_ITEM}},
    }
    body = {"CustomerRef": {"value": row["customer"]}, "PrivateNote": row["reference"], "Line": [line]}
    return quickbooks_write("Invoice", f"invoice {row['reference']}", body)


# Each call and the name of its result. A call is made only for rows that lack that result.
STEPS: dict[str, list[tuple[Callable[[Row], Call], str]]] = {
    "stripe": [
        (find_lead, "name"),
        (find_stripe_customer, "customer"),
        (create_stripe_customer, "customer"),
        (create_draft, "draft"),
        (add_item, "item"),
        (finalize, "invoice"),
    ],
    "quickbooks": [
        (find_lead, "name"),
        (find_quickbooks_customer, "customer"),
        (create_quickbooks_customer, "customer"),
        (create_invoice, "invoice"),
    ],
}


def start(given: Mapping[str, Any]) -> Row:
    return {name: given[name] for name in ("email", "reference", "amount", "currency", "description") if name in given}


@cache
def shared_client(url: str) -> httpx.Client:
    return httpx.Client(base_url=url, headers=HEADERS, timeout=TIMEOUT_SECONDS)


def is_transient(task: object, run: object, state: Any) -> bool:
    error = state.result(raise_on_failure=False)
    if isinstance(error, httpx.HTTPStatusError):
        response = error.response
        return response.status_code in (409, 429) or response.is_server_error or "REQUEST_LIMIT" in response.text
    return isinstance(error, httpx.TransportError)


def as_task(step: Callable[[Row], Call]) -> Any:
    @task(
        name=step.__name__,
        cache_policy=NO_CACHE,
        retries=len(RETRY_DELAYS),
        retry_delay_seconds=RETRY_DELAYS,
        retry_jitter_factor=0.5,
        retry_condition_fn=is_transient,
    )
    def send(url: str, row: Row) -> Any:
        call, client = step(row), shared_client(url)
        return call.result(client.send(call.request(client, keyed=True)))

    return send


TASKS = {step: as_task(step) for steps in STEPS.values() for step, _ in steps}


@flow
def bill_one(url: str, vendor: str, row: Row) -> str:
    """Returns the invoice's id."""
    row = start(row)
    for step, name in STEPS[vendor]:
        if row.get(name) is None:
            row[name] = TASKS[step](url, row)
    return str(row["invoice"])


@flow(task_runner=ThreadPoolTaskRunner(max_workers=CONCURRENCY))  # type: ignore[arg-type]
def bill_mapped(url: str, vendor: str, rows: list[Row]) -> int:
    """Returns the number of rows billed. A row that fails does not stop the rest."""
    alive = dict(enumerate(map(start, rows)))
    for step, name in STEPS[vendor]:
        pending = {number: row for number, row in alive.items() if row.get(name) is None}
        futures = TASKS[step].map(unmapped(url), list(pending.values())) if pending else []
        for number, future in zip(pending, futures, strict=True):
            result = future.result(raise_on_failure=False)
            if isinstance(result, BaseException):
                del alive[number]
            else:
                alive[number][name] = result
    return len(alive)


def bill_bare(url: str, vendor: str, rows: Iterable[Row], concurrency: int = CONCURRENCY) -> int:
    """Returns the number of rows billed. A row is dropped at its first error."""
    remaining, tls = map(start, rows), httpx.create_ssl_context()

    async def work() -> int:
        # A client for each coroutine, because httpx slows down as one pool grows.
        billed = 0
        async with httpx.AsyncClient(base_url=url, headers=HEADERS, timeout=TIMEOUT_SECONDS, verify=tls) as client:
            for row in remaining:
                try:
                    for step, name in STEPS[vendor]:
                        if row.get(name) is None:
                            call = step(row)
                            row[name] = call.result(await client.send(call.request(client, keyed=False)))
                except (httpx.HTTPError, LookupError):
                    continue
                billed += 1
        return billed

    async def run() -> int:
        return sum(await asyncio.gather(*(work() for _ in range(concurrency))))

    return asyncio.run(run())


def main() -> None:
    drivers: dict[str, Callable[[str, str, list[Row]], int]] = {"mapped": bill_mapped, "bare": bill_bare}
    parser = argparse.ArgumentParser(description="Bill the rows of a CSV file, and print how many were billed.")
    parser.add_argument("driver", choices=drivers)
    parser.add_argument("url", help="the sandbox")
    parser.add_argument("vendor", choices=STEPS)
    parser.add_argument("rows", type=Path)
    arguments = parser.parse_args()
    with arguments.rows.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    print(drivers[arguments.driver](arguments.url, arguments.vendor, rows))


if __name__ == "__main__":
    main()
