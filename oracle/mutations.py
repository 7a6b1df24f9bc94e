"""What can happen to a request on its way to the next turn. None of these says what the verdict should be."""

import unicodedata
from collections.abc import Callable
from dataclasses import replace
from random import Random

from oracle.conversation import PROSE, Kind, Part, Request, new_id, new_tool, prose

Mutation = Callable[[Random, Request], Request]
Rewrite = Callable[[Random, str], str]


def _prose(rewrite: Rewrite, *kinds: Kind) -> Mutation:
    """Rewrites one part, but never the last: that one has a mutation of its own."""

    def mutate(random: Random, request: Request) -> Request:
        index = random.choice([index for index in request.indexes(*kinds or PROSE) if index < len(request.parts) - 1])
        return request.edited(index, tail=rewrite(random, request.parts[index].tail))

    return mutate


def _inserted(addition: str) -> Rewrite:
    def rewrite(random: Random, text: str) -> str:
        place = random.randrange(len(text))
        return text[:place] + addition + text[place:]

    return rewrite


def _character_deleted(random: Random, text: str) -> str:
    place = random.randrange(len(text))
    return text[:place] + text[place + 1 :]


def _character_replaced(random: Random, text: str) -> str:
    """By its neighbour in Unicode, and outside ASCII where the text allows."""
    place = random.choice([at for at, character in enumerate(text) if not character.isascii()] or range(len(text)))
    return text[:place] + chr(ord(text[place]) + 1) + text[place + 1 :]


def _last_part_edited(random: Random, request: Request) -> Request:
    return request.edited(len(request.parts) - 1, tail=_inserted("Z")(random, request.parts[-1].tail))


def _tools_swapped(random: Random, request: Request) -> Request:
    one, other = random.sample(request.indexes("tool"), 2)
    return request.spliced(one, one + 1, request.parts[other]).spliced(other, other + 1, request.parts[one])


def _tool_added(deferred: bool) -> Mutation:
    def mutate(random: Random, request: Request) -> Request:
        index = random.randint(0, len(request.indexes("tool")))
        return request.spliced(index, index, replace(new_tool(random), deferred=deferred))

    return mutate


def _tool_removed(random: Random, request: Request) -> Request:
    index = random.choice(request.indexes("tool"))
    return request.spliced(index, index + 1)


def _keys_reversed(kind: Kind) -> Mutation:
    def mutate(random: Random, request: Request) -> Request:
        index = random.choice(request.indexes(kind))
        return request.edited(index, data=dict(reversed(request.parts[index].data.items())))

    return mutate


def _call_id_changed(random: Random, request: Request) -> Request:
    call, fresh = random.choice(request.indexes("call")), new_id(random, "call")
    result = next(index for index, part in enumerate(request.parts) if part.name == request.parts[call].tail)
    return request.edited(call, tail=fresh).edited(result, name=fresh)


def _turn_dropped(random: Random, request: Request) -> Request:
    starts = request.indexes("user")
    turn = random.randrange(len(starts) - 1)
    return request.spliced(starts[turn], starts[turn + 1])


def _turn_inserted(random: Random, request: Request) -> Request:
    index = random.choice(request.indexes("user")[:-1])
    return request.spliced(index, index, Part("user", prose(random)), Part("assistant", prose(random)))


def _style(name: str) -> Mutation:
    return lambda random, request: replace(request, style=request.style | {name})


_CONTENT: dict[str, Mutation] = {
    "character inserted": _prose(_inserted("Z")),
    "character deleted": _prose(_character_deleted),
    "character replaced": _prose(_character_replaced),
    "zero-width space": _prose(_inserted("\u200b")),
    "trailing blank": _prose(lambda random, text: text + random.choice(" \n\t")),
    "CRLF": _prose(lambda random, text: text.replace("\n", "\r\n"), "system", "result"),
    "Unicode decomposed": _prose(lambda random, text: unicodedata.normalize("NFD", text), "system"),
    "clock put first": _prose(lambda random, text: f"It is 09:{random.randrange(60):02}.\n{text}", "system"),
    "text cut short": _prose(lambda random, text: text[: random.randrange(len(text) // 2, len(text))]),
    "tool result pruned": _prose(lambda random, text: "[pruned]", "result"),
    "tool description edited": _prose(_inserted("Z"), "tool"),
    "tools swapped": _tools_swapped,
    "tool added": _tool_added(deferred=False),
    "tool removed": _tool_removed,
    "schema keys reordered": _keys_reversed("tool"),
    "argument keys reordered": _keys_reversed("call"),
    "call id changed": _call_id_changed,
    "turn dropped": _turn_dropped,
    "turn inserted": _turn_inserted,
}
_SPELLING: dict[str, Mutation] = {
    "nothing": lambda random, request: request,
    "strings as blocks, marker moved": _style("blocks"),
    "envelope keys reordered": _style("reversed envelopes"),
    "JSON blanks and escapes": _style("respelled JSON"),
    "limits, sampling, metadata": _style("limits"),
    "streamed": _style("stream"),
}


def _combined(random: Random, request: Request) -> Request:
    """Two edits, of which only the earlier may be reported, under two changes of spelling."""
    edits = [_CONTENT["character inserted"], random.choice(list(_CONTENT.values()))]
    for mutate in (*edits, *random.sample(list(_SPELLING.values()), 2)):
        request = mutate(random, request)
    return request


MUTATIONS: dict[str, Mutation] = {
    **_CONTENT,
    **_SPELLING,
    "several at once": _combined,
    "last message edited": _last_part_edited,
    "blanks in arguments": _style("compact arguments"),
    "deferred tool added": _tool_added(deferred=True),
    "effort changed": _style("effort"),
    "model changed": _style("other model"),
}
