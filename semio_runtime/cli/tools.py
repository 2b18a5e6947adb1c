"""`semio tools`."""

from typing import Annotated

from cyclopts import Parameter

from semio_runtime.cli.common import COMMON, Common
from semio_runtime.cli.terminal import NAME, QUIET, WARN, Words, count, number, say, show, table
from semio_runtime.model.errors import InputError
from semio_runtime.model.explanations import Offer, Reach


def tools(
    *,
    gives: Annotated[str | None, Parameter(help="A type, or a family such as 'crm.*'.", metavar="TYPE")] = None,
    takes: Annotated[str | None, Parameter(help="A type, or a family.", metavar="TYPE")] = None,
    have: Annotated[
        tuple[str, ...],
        Parameter(help="List what can be read from this type instead. May be repeated.", metavar="TYPE"),
    ] = (),
    common: Common = COMMON,
) -> None:
    """Find tools and adapters by the types that they give or take.

    For example:
      semio tools --takes core.email@1 --gives 'billing.*'
      semio tools --have core.email@1
    """
    if have and (gives or takes):
        raise InputError("--have lists types, and --gives and --takes list tools. Ask for one or the other.")
    semio = common.open()
    if have:
        reached = semio.reachable(have)
        common.show(reached, lambda: _show_reached(reached))
    else:
        offers = semio.tools(gives=gives, takes=takes)
        common.show(offers, lambda: _show_offers(offers))


def _show_offers(offers: list[Offer]) -> None:
    usable = [offer for offer in offers if not offer.dormant]
    rows: list[list[Words]] = [
        [(offer.name, NAME), _effect(offer), "\n".join(offer.takes), "\n".join(offer.gives), number(offer.cost)]
        for offer in usable
    ]
    if rows:
        show(table(["Tool", "Does", "Takes", "Gives", ">Credits"], rows))
    else:
        say("No tool of this workspace fits.")
    if vendors := sorted({offer.name.partition(".")[0] for offer in offers if offer.dormant}):
        more = count(len(offers) - len(usable), "more tool")
        say((f"Connecting {', '.join(vendors)} in semio.yaml would add {more}.", QUIET))


def _show_reached(reached: list[Reach]) -> None:
    rows: list[list[Words]] = [
        [(each.type, NAME), ", ".join(each.connections) or ("by adapter", QUIET), (", ".join(each.fields), QUIET)]
        for each in reached
    ]
    if rows:
        show(table(["Type", "At", "Fields"], rows))
    else:
        say("Nothing can be read from that.")


def _effect(offer: Offer) -> Words:
    return offer.effect or "adapt" if offer.effect in (None, "read") else (str(offer.effect), WARN)
