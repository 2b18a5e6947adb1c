"""What the words of a tool's name say about its effect.

The catalog and the semantic build share these rules. They lean one way: a name is a read only when nothing in it
suggests a write, because a write mistaken for a read would be retried, and chosen by the planner unasked.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Literal

Action = Literal["search", "read", "create", "update", "delete", "action"]
InferredEffect = Literal["read", "create", "update", "delete"]

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})


def vocabulary(text: str) -> frozenset[str]:
    """Return the set of the space-separated words of `text`."""
    return frozenset(text.split())


_VERBS_BY_ACTION: dict[Action, frozenset[str]] = {
    "search": vocabulary("list search query find filter count browse enumerate paginate autocomplete suggest"),
    "read": vocabulary("get read retrieve fetch show describe lookup view check inspect download exists peek"),
    "create": vocabulary("create add new insert register upload"),
    "update": vocabulary("update edit modify patch set replace change rename upsert put save configure"),
    "delete": vocabulary("delete remove destroy erase purge prune unset del"),
    "action": vocabulary(
        """abort accept acknowledge acquire activate adopt advance anonymize answer append apply approve archive assign
        associate attach authenticate authorize ban bind block cancel capture charge claim clear clone close commit
        complete confirm connect convert copy deactivate decline decrement deny deploy deprovision deregister detach
        disable disassociate disconnect dismiss dispatch drain duplicate enable enqueue enroll evict exchange exec
        execute expire export finalize finish flush follow fork generate grant hide import increment init initialize
        initiate install instantiate invalidate invite invoke issue join kick kill launch leave link lock login logoff
        logout mark merge migrate move mute notify pause pay pin play pop post process promote provision publish push
        reactivate reboot rebuild receive reconcile recover redact redeem refresh refund regenerate reindex reject
        release reload remind renew reopen reorder replay reply request rerun resend reserve reset resize resolve
        restart restore restrict resume retry reverse revert revoke rollback rotate run schedule seek send share
        shutdown sign signin signout signup simulate skip star start stop submit subscribe suspend sync synchronize tag
        terminate test toggle track transfer trigger truncate unarchive unassign unban unblock undelete undo unfollow
        unhide uninstall unlink unlock unmute unpin unpublish unregister unshare unstar unsubscribe unsuspend untag
        untrash upgrade validate verify void vote wipe withdraw write"""
    ),
}
VERBS: Mapping[str, Action] = {verb: action for action, verbs in _VERBS_BY_ACTION.items() for verb in verbs}

# Verbs that just as often name a thing ("flow_run", "issue_comment"), so they count only at the start of a name.
NOUN_LIKE = vocabulary(
    """answer archive ban block capture change charge check claim clone commit connect copy count deploy dispatch
    download duplicate exchange exec export filter follow fork grant import install invite issue launch leave link list
    lock login lookup mark merge move new patch pay pin play pop post process push query read refresh refund release
    reply request reserve reverse run schedule search set share sign signup star start stop sync tag test track transfer
    trigger upgrade upload view vote"""
)
CONJUNCTIONS = vocabulary("and or then")
# "check in" and "check out" are commands, though "check" alone only looks.
_PARTICLES = vocabulary("in out off")
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+\d*(?![a-z])|[A-Z]?[^\W_A-Z]+")


@lru_cache(maxsize=65536)
def split_words(text: str) -> tuple[str, ...]:
    """Split a name in any letter case into lower-case words: `getHTTPStatus` gives get, http, status."""
    return tuple(word.lower() for word in _WORD.findall(text))


def find_verb(words: Sequence[str], verbs: Mapping[str, Action] = VERBS) -> int | None:
    """Return the position of the word that says what a name does, if one does.

    A plain verb beats one that may be a noun (`issue_delete_comment`), and a write that follows a conjunction beats
    the read before it (`get_or_create_user`).
    """
    found = [
        position
        for position, word in enumerate(words)
        if word in verbs and tuple(words[position : position + 2]) not in (("add", "on"), ("add", "ons"))
    ]
    if not found:
        return None
    plain = [position for position in found if words[position] not in NOUN_LIKE]
    if plain:
        chosen = plain[0]
    elif found[0] == 0:
        chosen = 0
    else:
        chosen = found[-1]
    if verbs[words[chosen]] in ("search", "read"):
        for position in found:
            joined = CONJUNCTIONS.intersection(words[max(position - 1, 0) : position + 2])
            if joined and verbs[words[position]] not in ("search", "read"):
                return position
    return chosen


def only_looks(words: Sequence[str], verbs: Mapping[str, Action] = VERBS) -> bool:
    """Tell whether a name has a reading verb and nothing that hints at a second, writing step."""
    position = find_verb(words, verbs)
    if position is None or verbs[words[position]] not in ("search", "read"):
        return False
    if words[position] == "check" and _PARTICLES.intersection(words[position + 1 : position + 2]):
        return False
    # "get_and_bump" joins a verb that we do not know; "find_by_name_or_email" only joins nouns.
    after = words[position : position + 3]
    if any(first in CONJUNCTIONS and verbs.get(second) not in ("search", "read") for first, second in pairwise(after)):
        return False
    # Away from the start, "mailing_list" and "guest_check" may well be things, with the real verb unknown to us.
    return position == 0 or words[position] not in NOUN_LIKE


def infer_effect(name: str, method: str | None) -> InferredEffect | None:
    """Return the effect that a tool's name and HTTP method show, or None when they do not (treat that as a write)."""
    words = split_words(re.split(r"[./]", re.sub(r"@\d+", "", name))[-1])
    position = find_verb(words)
    verb = "" if position is None else words[position]
    action = VERBS.get(verb)
    method = method.upper() if method else None
    if method == "DELETE":
        return "delete"
    if method in SAFE_METHODS and (action in (None, "search", "read") or verb in NOUN_LIKE):
        joined_write = action not in (None, "search", "read") and CONJUNCTIONS.intersection(words)
        return None if joined_write else "read"
    if action == "create" or action == "update" or action == "delete":
        return action
    if method in ("PUT", "PATCH"):
        return "update"
    return "read" if only_looks(words) else None
