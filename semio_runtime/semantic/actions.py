"""Decides what an operation does, by letting its name, path, prose and method vote."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from semio_runtime.model.wording import (
    NOUN_LIKE,
    SAFE_METHODS,
    VERBS,
    Action,
    find_verb,
    only_looks,
    split_words,
    vocabulary,
)
from semio_runtime.semantic.operations import Operation
from semio_runtime.semantic.words import QUALIFIERS, is_plural, singular_word

READS = ("search", "read")
Target = Literal["collection", "singleton", "other"]
"""What the document's other operations show a path to be: its members have paths, or it can be read, or neither."""

# Verbs that open sentences but seldom names.
_PROSE_VERBS: Mapping[str, Action] = {
    **dict.fromkeys(vocabulary("return display obtain discover"), "read"),
    "make": "action",
}
# Commands that compute an answer. Under a safe method they change nothing; under POST we cannot tell.
_COMPUTING = vocabulary(
    "validate export resolve convert track generate process trace compare render preview calculate estimate"
)
# A POST that "gets" one of these makes it, or uses it up.
_ISSUED = vocabulary("token lock lease otp nonce next poll consume dequeue")
# In a path these also mean "mark as read" or "record a view".
_AMBIGUOUS_READS = vocabulary("read view check show")
_CRUD = vocabulary("get list search create add update edit delete remove")
_FILLERS = vocabulary(
    "this endpoint method operation api call will allows lets you to use used can permanently partially"
)


@dataclass(frozen=True)
class Vote:
    source: str
    verb: str
    action: Action
    weight: float


@dataclass(frozen=True)
class Verdict:
    """`action` is None when nothing says; `support` is the share of the evidence that agrees, from 0 to 1."""

    action: Action | None
    support: float
    evidence: tuple[str, ...]
    verbs: frozenset[str]


class ActionRules:
    def __init__(self, aliases: Mapping[str, Action]) -> None:
        self.aliases = aliases
        self.verbs: Mapping[str, Action] = {**VERBS, **aliases}
        self._prose_verbs = {**_PROSE_VERBS, **self.verbs}

    def judge(self, operation: Operation, target: Target) -> Verdict:
        """Return the action. For a read, "search" or "read" only records the wording: the result decides."""
        votes = list(self._votes(operation))
        verbs = frozenset(vote.verb for vote in votes)
        reads = [vote for vote in votes if vote.action in READS]
        writes = [vote for vote in votes if vote.action not in READS]
        if operation.method in SAFE_METHODS:
            writes = [vote for vote in writes if vote.verb in self.aliases or _changes_things(vote, operation, reads)]
            against = sum(vote.weight for vote in writes)
            if against < 2 or against < sum(
                vote.weight for vote in reads if vote.verb != "get" or vote.source != "name"
            ):
                return _count([*reads, Vote("method", operation.method, "read", 2)], writes, verbs, as_one=True)
            return _count(writes, [*reads, Vote("method", operation.method, "read", 1)], verbs)
        if operation.method == "POST" and self._only_reads(operation, reads, writes, target):
            return _count(reads, [*writes, Vote("method", "POST", "action", 1)], verbs, as_one=True)
        if operation.method == "POST" and target == "collection":
            # Whatever it is called ("place", "send", "refund"), a command to a collection adds a member.
            writes = [replace(vote, action="create") if vote.action == "action" else vote for vote in writes]
        writes += _method_votes(operation, target, [*writes, *reads])
        return _count(writes, reads, verbs) if writes else Verdict(None, 0, (), verbs)

    def name_words(self, operation: Operation) -> Sequence[str]:
        """Return the words of the operation id, without the HTTP method or the tag that generators add to it."""
        words = split_words(operation.operation_id)
        method = operation.method.lower()
        if words[-2:] == ("using", method):
            return words[:-2]
        tagged = words and any(tag.lower()[:5] == words[0][:5] for tag in operation.tags)
        if tagged and words[0] in self.verbs and any(word in _CRUD for word in words[1:2]):
            words = words[1:]
        # In "connectGetProxy", described as "connect GET requests", the method is not the verb.
        opening = split_words(operation.summary or operation.description)[:1]
        leads = (
            words[:1] != (method,)
            and words[:1]
            and words[0] in self.verbs
            and (method != "get" or opening == words[:1])
        )
        if method in ("post", "put") or leads:
            return [word for word in words if word != method]
        # In "get_publish_view" the first word may be only the method, so the next one must be heard.
        return words[1:] if words[:1] == (method,) and operation.operation_id.startswith(operation.method) else words

    def _only_reads(self, operation: Operation, reads: list[Vote], writes: list[Vote], target: Target) -> bool:
        """A POST is a read only on good evidence, with next to none against."""
        if any(vote.verb in self.aliases for vote in reads) and not any(vote.weight >= 2 for vote in writes):
            return True
        # Any operation may say what it "returns", and one under /returns takes goods back.
        returned = 0 if "return" in operation.path.lower() else 0.5
        weight = sum(
            vote.weight * (returned if vote.verb == "return" else 1)
            for vote in reads
            if vote.source != "path" or vote.verb not in _AMBIGUOUS_READS
        )
        tail = operation.route[-1].words if operation.route else ()
        if not is_plural(tail) and not _ISSUED.isdisjoint([*tail, *self.name_words(operation)[-1:]]):
            return False
        doubts = target == "collection" or not operation.statuses.isdisjoint({"201", "202", "204"})
        return weight >= (4 if doubts else 1.5) and sum(vote.weight for vote in writes) <= (1 if weight >= 3 else 0)

    def _votes(self, operation: Operation) -> Iterator[Vote]:
        tail = self._tail(operation)
        yield from filter(None, [self._name_vote("path", tail) or _unlisted_verb(operation, tail)])
        name = self.name_words(operation)
        before_tail = Counter(word for segment in operation.route for word in segment.words) - Counter(tail)
        parameters = {
            word for segment in operation.route for entry in segment.parameters for word in split_words(entry)
        }
        # An id made from the path only repeats the path's evidence, and a noun in it would pass for a verb.
        if (name and tuple(name[:1]) == tuple(tail[:1])) or not set(name) <= {*before_tail, *tail, *parameters}:
            nouns = {singular_word(word) for word in before_tail if word in NOUN_LIKE or is_plural([word])}
            nouns -= {"on"} | ({*name[:1], *tail} & _CRUD)
            yield from filter(None, [self._name_vote("name", [word for word in name if word not in nouns])])
        summary = self._prose_vote("summary", operation.summary, 2)
        description = self._prose_vote("description", operation.description, 1 if summary else 2)
        yield from filter(None, (summary, description))

    def _tail(self, operation: Operation) -> Sequence[str]:
        """Return the words at the end of the path, where a verb would be."""
        for segment in reversed(operation.route):
            if segment.parameters and (len(segment.words) != 1 or segment.words[0] in NOUN_LIKE):
                return segment.words if segment.words[:1] and segment.words[0] not in NOUN_LIKE else ()
            if not QUALIFIERS.issuperset(segment.words) or self.aliases.keys() & segment.words:
                return segment.words[1:] if segment.words[0] in ("bulk", "batch") else segment.words
        return ()

    def _name_vote(self, source: str, words: Sequence[str]) -> Vote | None:
        aliased = next((position for position, word in enumerate(words) if word in self.aliases), None)
        position = find_verb(words, self.verbs) if aliased is None else aliased
        if position is None:
            return None
        verb = words[position]
        action = self.verbs[verb]
        if aliased is not None and (action not in READS or only_looks(words[position:], self.verbs)):
            return Vote(source, verb, action, 10)
        at_an_end = position in (0, len(words) - 1)
        if action in READS and not only_looks(words[position:], self.verbs):
            return Vote(source, verb, "action", 2)
        if verb not in NOUN_LIKE:
            # "delete_protection" and "set_members" may be things; a verb alone, or one that opens a name, is not.
            return Vote(source, verb, action, 3 if source == "name" or position == 0 else 1.5)
        if source == "path" and (not at_an_end or (is_plural(words) and action not in READS)):
            return None
        return Vote(source, verb, action, 2 if position == 0 and source == "name" else 1.5 if len(words) == 1 else 1)

    def _prose_vote(self, source: str, sentence: str, weight: float) -> Vote | None:
        words = list(split_words(sentence)[:12])
        while words and words[0] in _FILLERS:
            del words[0]
        if not words:
            return None
        stems = [self._stem(word) for word in words]
        if words[:2] in (["logs", "out"], ["log", "out"], ["logs", "in"], ["log", "in"]):
            return Vote(source, "log", "action", weight)
        opens_with_noun = stems[0] not in self._prose_verbs or (stems[0] in NOUN_LIKE and stems[0] != words[0])
        if source == "summary" and len(words) <= 5 and words[-1] in self.verbs and opens_with_noun:
            # Some summaries are titles: "Invoice Delete".
            return Vote(source, words[-1], self.verbs[words[-1]], weight / 2)
        if stems[0] not in self._prose_verbs:
            return None
        verb = stems[0]
        if self._prose_verbs[verb] in READS:
            for previous, stem in zip(words, stems[1:], strict=False):
                if (
                    previous in ("and", "or", "then")
                    and stem not in NOUN_LIKE
                    and self.verbs.get(stem, "read") not in READS
                ):
                    return Vote(source, stem, self.verbs[stem], weight)
        elif verb in NOUN_LIKE and words[1:2] and words[1] not in ("a", "an", "the") and words[0] == verb:
            weight /= 2
        return Vote(source, verb, self._prose_verbs[verb], weight)

    def _stem(self, word: str) -> str:
        candidates = (word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y")
        return next((candidate for candidate in candidates if candidate in self._prose_verbs), word)


def _changes_things(vote: Vote, operation: Operation, reads: list[Vote]) -> bool:
    """Under a safe method, discount a verb that only computes, or that the summary shows to be a noun."""
    if vote.verb in _COMPUTING:
        return False
    summed_up_as_read = any(read.source == "summary" for read in reads)
    return not (summed_up_as_read and (vote.verb in NOUN_LIKE or vote.verb in split_words(operation.summary)))


def _unlisted_verb(operation: Operation, tail: Sequence[str]) -> Vote | None:
    """A path that ends in `/shred`, summed up as "Shred a file", shows a verb that no list here knows."""
    opening = split_words(operation.summary or operation.description)[:2]
    if (
        len(tail) == 1
        and len(opening) == 2
        and singular_word(opening[0]) == tail[0]
        and opening[1] in ("a", "an", "the")
    ):
        return Vote("path", tail[0], "action", 3)
    name = split_words(operation.operation_id)
    if len(tail) == 1 and len(name) > 1 and name[0] == tail[0] and operation.method not in SAFE_METHODS:
        is_command = len(operation.route) > 1 and not is_plural(tail) and not operation.route[-1].parameters
        return Vote("path", tail[0], "action", 1) if is_command else None
    return None


def _method_votes(operation: Operation, target: Target, others: list[Vote]) -> list[Vote]:
    method = operation.method
    if method == "DELETE":
        return [Vote("method", method, "delete", 9)]
    if method in ("PUT", "PATCH"):
        return [Vote("method", method, "update", 2.75)]
    tail = operation.route[-1] if operation.route else None
    votes = [Vote("status", "201", "create", 1)] if "201" in operation.statuses else []
    if tail is not None and tail.parameters:
        return votes or [Vote("method", method, "update", 0.75)]
    if target == "collection":
        return [*votes, Vote("method", method, "create", 2.75)]
    if tail is not None and is_plural(tail.words) and not any(vote.verb == tail.words[0] for vote in others):
        return [*votes, Vote("method", method, "create", 1.25)]
    if target == "singleton":
        return votes or [Vote("method", method, "update", 0.75)]
    if others or len(operation.route) > 1 or operation.summary:
        return [*votes, Vote("method", method, "action", 0.75)]
    return votes


def _count(votes: list[Vote], against: list[Vote], verbs: frozenset[str], *, as_one: bool = False) -> Verdict:
    """Tally `votes`. With `as_one` they all support the winner, as "search" and "read" both support a read."""
    tally: Counter[Action] = Counter()
    for vote in votes:
        tally[vote.action] += round(vote.weight * (1 if as_one and vote.verb.upper() in ("GET", "RETURN") else 100))
    action = tally.most_common(1)[0][0]
    agreeing = [vote for vote in votes if as_one or vote.action == action]
    # The constant stands for the evidence that we lack, so that one weak vote is not certainty.
    support = sum(vote.weight for vote in agreeing) / (sum(vote.weight for vote in votes + against) + 0.4)
    return Verdict(action, support, tuple(f"{vote.source}:{vote.verb}" for vote in agreeing), verbs)
