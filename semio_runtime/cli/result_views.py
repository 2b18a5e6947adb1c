"""What a run gave, as people read it."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import islice
from typing import Any

from semio_runtime.cli.common import Common
from semio_runtime.cli.terminal import (
    BAD,
    GOOD,
    NAME,
    QUIET,
    WARN,
    Words,
    count,
    number,
    numbers,
    say,
    show,
    table,
    text,
)
from semio_runtime.model.base import Json
from semio_runtime.model.receipts import FINISHED, OUTCOMES, Estimate, Outcome, Receipt, Signoff
from semio_runtime.model.records import Page
from semio_runtime.model.report import Report
from semio_runtime.model.results import PlannedWrite, Preview, Result, RowResult
from semio_runtime.rows.phrases import deed, money, sums

ROWS_SHOWN = 20

_STYLES = {"done": GOOD, "already_done": GOOD, "completed": GOOD, "skipped": QUIET, "held": WARN, "unknown": WARN}

_ROUTES = {"desk": "at the desk", "prefect": "in Prefect", "command": "at the command line", "python": "from Python"}


def styled(outcome: str) -> tuple[str, str]:
    """An outcome, or a run's status."""
    return outcome.replace("_", " "), _STYLES.get(outcome, BAD)


def tally(counts: Mapping[Outcome, int]) -> Words:
    parts = [(f"{counts[o]:,} {styled(o)[0]}", styled(o)[1]) for o in OUTCOMES if counts.get(o)]
    return text(", ").join(map(text, parts))


def show_counts(result: Result) -> None:
    """A preview counts the rows that it would write as skipped. Here they are counted apart."""
    to_write = result.listed if result.preview and result.listed_as == "skipped" else 0
    counts: dict[Outcome, int] = {**result.counts, "skipped": result.counts.get("skipped", 0) - to_write}
    parts: list[Words] = [(f"{to_write:,} to write", GOOD)] if to_write else []
    parts += [tally(counts)] if any(counts.values()) else []
    say((count(len(result.rows), "row"), "bold"), ": " * bool(parts), text(", ").join(map(text, parts)), ".")


def show_records(row: RowResult) -> None:
    for goal in row.records | row.sources:
        if goal not in row.sources:
            show_record(goal, row.records[goal])
            continue
        for connection, status in row.sources[goal].items():
            if connection in row.records.get(goal, ()):
                show_record(f"{goal} at {connection}", row.records[goal][connection])
            else:
                say((f"{goal} at {connection}", NAME), f": {status}")
        if row.records.get(goal) and not row.sources[goal].keys() & row.records[goal]:
            show_record(goal, row.records[goal])


def show_record(title: str, value: Json, indent: int = 0) -> None:
    if isinstance(value, list):
        say((title, NAME), f": {count(len(value), 'item')}", indent=indent)
        for position, item in enumerate(value[:ROWS_SHOWN], 1):
            show_record(str(position), item, indent + 2)
        _say_how_many_more(len(value))
    elif isinstance(value, dict):
        say((title, NAME), indent=indent)
        show_fields(value, indent + 2)
    else:
        say((title, NAME), f": {_plain(value)}", indent=indent)


def show_fields(record: Mapping[str, Json], indent: int = 2) -> None:
    rows: list[list[Words]] = [[(name, QUIET), _plain(value)] for name, value in record.items() if name[:1] != "@"]
    if rows:
        show(table(["", ""], rows), indent=indent)


def ending(row: RowResult) -> Words:
    outcome, style = styled(row.outcome)
    return text((outcome.capitalize(), f"bold {style}"), f": {row.reason.removesuffix('.')}." if row.reason else ".")


def show_report(result: Result) -> None:
    """The start of the job's own columns, with each row's outcome unless all are done."""
    if headings := result.shape.headings:
        whole = list(islice(Report(result.rows, result.shape).lines(), ROWS_SHOWN + 1))
        lines = [line[: len(headings)] for line in whole]
        cells: list[list[Words]] = [["" if cell is None else str(cell) for cell in line] for line in lines]
        numeric = {place for line in lines for place, cell in enumerate(line) if type(cell) in (int, Decimal)}
        ends = [line[len(headings) :] for line in whole if result.shape.has_goals]
        if any(outcome != "done" for _, outcome, _ in ends):
            to_write = {write.row for write in result.preview.writes} if result.preview else set()
            headings = (*headings, "Outcome")
            for line, (row, outcome, _) in zip(cells, ends, strict=True):
                line.append(("to write", GOOD) if outcome == "skipped" and row in to_write else styled(str(outcome)))
        show(table(headings, cells[:ROWS_SHOWN], numeric=numeric))
        if len(lines) > ROWS_SHOWN:
            say(("and more", QUIET))
        say()


def show_unfinished(rows: Sequence[RowResult]) -> None:
    unfinished = [row for row in rows if row.outcome not in FINISHED]
    if unfinished:
        lines: list[list[Words]] = [
            [str(row.number), row.key, styled(row.outcome), row.reason] for row in unfinished[:ROWS_SHOWN]
        ]
        show(table([">Row", "Key", "Outcome", "Reason"], lines))
        _say_how_many_more(len(unfinished))
        say()


def show_writes(writes: Sequence[PlannedWrite], *, in_full: bool = False) -> None:
    if writes:
        say("\n", "\n".join(_write_lines(writes, in_full)), "\n", wrap=False)


def show_preview(preview: Preview, common: Common) -> None:
    """Every write is listed, since applying the preview approves every one."""
    show_writes(preview.writes)
    kinds = Counter(_action(write) for write in preview.writes)
    say((count(len(preview.writes), "write"), "bold"), " would be made. Nothing was written.")
    for action, how_many in kinds.items():
        say(f"{how_many:,} to {action}", indent=2)
    for currency, amount in preview.totals.items():
        say("Total ", (money(amount, currency), "bold"), indent=2)
    if preview.writes and preview.forecasts:
        say("A run would need, at each vendor:")
        for forecast in preview.forecasts:
            say(str(forecast), indent=2)
    for rule in preview.needs_approval:
        say((f"Needs approval: {rule}.", WARN))
    if preview.writes:
        say(f"To make exactly these writes, before {moment(preview.expires)}:")
        say((common.command(f"run --apply {preview.id}"), NAME), indent=2)


def show_latest(page: Page[Any], headings: Sequence[str], rows: Iterable[Sequence[Words]], if_none: str) -> None:
    """A list that `--limit` may have cut short."""
    if not page.total:
        say(if_none)
        return
    show(table(headings, rows))
    if len(page.items) < page.total:
        say((f"These are the latest {len(page.items):,} of {page.total:,}. --limit lists more.", QUIET))


def show_costs(receipt: Receipt) -> None:
    rows: list[list[Words]] = [
        [(s.step, NAME), s.connection or "", *numbers(s.estimate, s.actual, s.calls, s.retries, len(s.created))]
        for s in receipt.steps
    ]
    calls, retries = sum(s.calls for s in receipt.steps), sum(s.retries for s in receipt.steps)
    totals = numbers(receipt.actual, calls, retries, sum(len(s.created) for s in receipt.steps))
    rows.append([(word, "bold") for word in ["Total", "", estimate(receipt.estimate), *totals]])
    show(table(["Step", "At", ">Estimate", ">Actual", ">Calls", ">Retries", ">Created"], rows), indent=2)
    if receipt.money:
        say("Money moved: ", (sums(receipt.money), "bold"), indent=2)
    for drift in receipt.drift:
        say((f"Drift: {drift}", WARN), indent=2)


def estimate(credits: Estimate) -> str:
    if credits.high is None:
        return f"{number(credits.low)} or more"
    return number(credits.low) + ("" if credits.high == credits.low else f" to {number(credits.high)}")


def signed(signoff: Signoff) -> str:
    return f"by {signoff.by or 'someone'} at {moment(signoff.at)}, {_ROUTES[signoff.via]}"


def moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _write_lines(writes: Sequence[PlannedWrite], in_full: bool) -> Iterator[str]:
    row_width, key_width = len(str(writes[-1].row)), max(len(write.key) for write in writes)
    for write in writes:
        detail = ", ".join(filter(None, [write.known_as, *_details(write)]))
        line = f"Row {write.row:>{row_width}}  {write.key:{key_width}}  {_action(write)}: {detail}"
        yield line.removesuffix(": ").replace("\n", "\\n")
        for more in _particulars(write) if in_full else ():
            yield "    " + " ".join(more.split())


def _particulars(write: PlannedWrite) -> Iterator[str]:
    if write.record is None and write.amount is None and write.priced:
        return
    if whom := ", ".join(dict.fromkeys(filter(None, [write.company, write.concerns]))):
        yield f"for {whom}{', a new customer' * (write.customer == 'new')}"
    if write.record is None:
        yield from (f"{name}: {day}" for name, day in write.dates.items())
    for line in write.lines:
        yield f"{line.get('amount', '')}  {line.get('description') or line.get('item') or ''}"


def _details(write: PlannedWrite) -> Iterator[str]:
    if write.amount is not None or not write.priced:
        yield (
            money(write.amount, write.currency) if write.amount is not None and write.priced else "amount not known yet"
        )
    if write.record is not None:
        for name, value in write.sets.items():
            was = f"{_plain(write.before.get(name, ''))} -> " if write.before else ""
            yield f"{name}={was}{_plain(value)}"
        yield from (f"{name} from an earlier write" for name in write.later)
    elif write.amount is None:
        yield from _assignments(write.values)


def _assignments(values: Mapping[str, Json]) -> Iterator[str]:
    for name, value in values.items():
        yield from _assignments(value) if isinstance(value, dict) else [f"{name}={_plain(value)}"]


def _action(write: PlannedWrite) -> str:
    return deed(write.verb, write.type or write.goal) + (f" at {write.connection}" if write.connection else "")


def _say_how_many_more(total: int) -> None:
    if total > ROWS_SHOWN:
        say((f"and {total - ROWS_SHOWN:,} more", QUIET))


def _plain(value: Json) -> str:
    return str(value) if isinstance(value, str | Decimal) else json.dumps(value, default=str, ensure_ascii=False)
