"""What must hold for any prompt, any history and any file."""

import json
from contextlib import suppress

from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._logs import read_exchanges
from prefix_snapshot._prefix.observation import Observation
from prefix_snapshot._providers.decoding import SharingDecoder, Unparsed, derive_each
from prefix_snapshot._report import json_report, terminal
from prefix_snapshot._report.model import Report
from prefix_snapshot._store.contents import parse_store, render_store
from prefix_snapshot._store.declarations import new_declaration
from prefix_snapshot._store.drift import DriftChecker
from prefix_snapshot._store.gate import find_undeclared
from prefix_snapshot._store.records import Store
from prefix_snapshot._store.update import Update, plan_update
from tests.providers import test_formats as formats
from tests.reviewing import assistant, chat, claude, found, gpt, review, rolling, text, tool, user

AWKWARD = ["\r\n", "\r", "\n", " ", "\t", "|", "\\u{20}", "\\", "\ufeff", "\u2028", "\x85", "\ud800", "<<<<<<< a", "{}"]
texts = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=5), min_size=1, max_size=8).map("".join).filter(bool)
KEYS = ["type", "text", "role", "content", "cache_control", "ttl", "name", "input", "id", "usage", "parts", "tools"]
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from(["", "text", "tool_use", "tool_result", "assistant", "system"])
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=8,
)


def observed(*requests):
    engine = review(requests)
    return Observation(engine.requests, engine.context.recipe, with_messages=True)


def updated(store, observations):
    """As it is read back from its files."""
    prefixes = {digest: prefix for each in observations.values() for digest, prefix in each.prefixes.items()}
    planned = plan_update(
        store, Update({test: each.record for test, each in observations.items()}, prefixes, has_reason=True)
    )
    if planned.changes:
        name, declaration = new_declaration(
            "On purpose", planned.changes, store.prefixes | planned.store.prefixes, store.declarations.values()
        )
        planned.store.declarations[name] = declaration
    return parse_store(render_store(planned.store), "snapshots")


@given(texts, st.booleans())
def test_any_prompt_text_survives_the_store(prompt, crlf):
    observation = observed(claude(chat(1), prompt))
    contents = render_store(updated(Store(), {"test_a.py::test": observation}))
    store = parse_store({path: each.replace(b"\n", b"\r\n") if crlf else each for path, each in contents.items()}, "")
    assert store.damaged == {}
    assert [entry.text for prefix in store.prefixes.values() for entry in prefix.blocks] == [prompt]


@given(texts, texts, st.sampled_from(["system", "description", "property", "model"]))
@example("a", "a ", "system")
@example("\n", "\r\n", "system")
def test_any_change_to_the_static_prefix_changes_its_hash(one, other, part):
    def hashes(value):
        parts = {"system": "Be brief.", "description": "Finds.", "property": "order", "model": ""} | {part: value}
        definition = tool("find", description=parts["description"], input_schema={parts["property"]: {}})
        return observed(claude(chat(1), parts["system"], tools=[definition], model="claude" + parts["model"])).prefixes

    assume(one != other)
    assert hashes(one).keys().isdisjoint(hashes(other))


@given(texts, texts, st.randoms(use_true_random=False), st.sampled_from([None, 2]), st.booleans())
def test_what_the_cache_does_not_see_changes_no_record(prompt, dynamic, random, indent, as_string):
    def shuffled(members):
        return dict(random.sample([*members.items()], len(members)))

    plain = claude(rolling(chat(2)), prompt, tools=[tool("find")])
    examples = [shuffled({**each, "content": each["content"][0]["text"]} if as_string else each) for each in chat(2)]
    other = plain | {
        "system": [shuffled(text(prompt, True)), text(dynamic)],
        "tools": [shuffled(tool("find")), tool(dynamic, defer_loading=True)],
        "messages": [*examples[:-1], plain["messages"][-1]],
        "max_tokens": random.randrange(9999),
        "temperature": random.random(),
        "stream": True,
        "metadata": {"a": 1},
    }
    sent = Exchange(
        f"http://proxy.test:{random.randrange(9999)}/v1/messages", json.dumps(shuffled(other), indent=indent).encode()
    )
    assert observed(sent).record == observed(plain).record


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.integers(0, 2), *[st.sampled_from(["Yes", "No", "Go on with the next one, please."])] * 2),
        max_size=12,
    ),
    st.booleans(),
)
def test_histories_that_only_grow_never_break_however_they_interleave(turns, on_claude):
    histories, requests = [[], [], []], []
    for number, question, reply in turns:
        histories[number].append(user(question))
        requests.append(claude(rolling(histories[number])) if on_claude else gpt(histories[number]))
        histories[number].append(assistant(reply))
    assert found(*requests) == []


conversations = st.tuples(
    st.lists(st.sampled_from(["One", "Two", "Three"]), min_size=1, max_size=3),
    st.sampled_from(["A?", "B?"]),
    st.integers(0, 1),
    st.booleans(),
)
suites = st.dictionaries(
    st.sampled_from(["a.py::one", "a.py::two[1]", "a.py::two[2]", "b.py::one"]), st.lists(conversations, max_size=2)
)


def run(suite):
    def requests(prompts, question, examples, marked):
        history = [*chat(2)[: 2 * examples], user(question)]
        for number, prompt in enumerate(prompts):
            yield claude(rolling(history) if marked else history, prompt)
            history = [*history, assistant(f"Reply {number} to {question}"), user(f"Then {number}?")]

    return {test: observed(*(each for one in planned for each in requests(*one))) for test, planned in suite.items()}


@settings(max_examples=150)
@given(suites, suites)
def test_an_update_leaves_no_drift_passes_the_gate_and_is_stable(before, after):
    base, observations = updated(Store(), run(before)), run(after)
    store = updated(base, observations)
    assert store.damaged == {}
    assert [
        each for test, observation in observations.items() for each in DriftChecker(store).find_drift(test, observation)
    ] == []
    assert find_undeclared({"snapshots": base}, {"snapshots": store}) == []
    assert render_store(updated(store, observations)) == render_store(store)


@given(suites)
def test_the_order_of_tests_changes_no_stored_content(suite):
    observations = run(suite)
    assert render_store(updated(Store(), observations)) == render_store(
        updated(Store(), dict(reversed(observations.items())))
    )


@given(
    st.lists(
        st.dictionaries(
            st.sampled_from(["request", "messages", "a b"]),
            values | st.lists(st.dictionaries(st.sampled_from(KEYS), values)),
        ),
        max_size=3,
    ),
    st.sampled_from([None, 1]),
)
def test_the_sharing_decoder_gives_what_json_does(documents, indent):
    decoder = SharingDecoder()
    for document in documents * 2:
        assert json.dumps(decoded(decoder, json.dumps(document, indent=indent))) == json.dumps(document)


def decoded(decoder, text):
    body = decoder.decode(text.encode())
    return {
        name: [*map(json.loads, derive_each(value, json.dumps))] if isinstance(value, Unparsed) else value
        for name, value in body.items()
    }


def with_a_value_replaced(data, value):
    if not (value and isinstance(value, dict | list)) or data.draw(st.integers(0, 5)) == 5:
        return data.draw(values)
    copy = value.copy()
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[key] = with_a_value_replaced(data, value[key])
    return copy


def spliced(data, content):
    start = data.draw(st.integers(0, len(content)))
    return content[:start] + data.draw(st.binary(max_size=3)) + content[start + data.draw(st.integers(0, 30)) :]


@settings(max_examples=400)
@given(
    data=st.data(),
    loop=st.sampled_from(formats.LOOPS),
)
def test_any_trace_gives_a_report_or_a_clear_error(tmp_path, data, loop):
    lines = [
        {"url": each.url, "request": each.body, "response": data.draw(values)}
        for each in (loop(["A"]), loop(["A", "B"]))
    ]
    content = "\n".join(json.dumps(with_a_value_replaced(data, line)) for line in lines).encode()
    (tmp_path / "trace").write_bytes(spliced(data, content) if data.draw(st.integers(0, 5)) == 5 else content)
    try:
        reviewed = review(read_exchanges(str(tmp_path / "trace")))
    except InputError as error:
        assert str(error).startswith(f"{tmp_path / 'trace'}:")  # noqa: PT017
        return
    report = Report(reviewed.findings, requests=reviewed.rows())
    assert len(json.loads(json_report.render(report))["requests"]) == len(reviewed.requests)
    assert terminal.render(report).encode()
    assert len(Observation(reviewed.requests, reviewed.context.recipe, with_messages=True).record) <= len(
        reviewed.requests
    )


@settings(max_examples=300)
@given(st.data())
def test_a_store_file_that_was_tampered_with_is_named_or_shows_as_drift(data):
    old, new = (run({"a.py::one": [([prompt], "A?", 1, True)]}) for prompt in ("One", "Two"))
    intact = updated(updated(Store(), old), new)
    contents = dict(sorted(render_store(intact).items()))
    path = data.draw(st.integers(0, len(contents) - 1).map(list(contents).__getitem__))
    lines = contents[path].splitlines()
    number = data.draw(st.integers(0, len(lines) - 1))
    if lines[number].startswith(b"{") and data.draw(st.booleans()):
        lines[number] = json.dumps(with_a_value_replaced(data, json.loads(lines[number]))).encode()
    else:
        lines[number] = spliced(data, lines[number])
    with suppress(InputError):
        store = parse_store(contents | {path: b"\n".join(lines)}, "snapshots")
        drift = DriftChecker(store).find_drift("a.py::one", new["a.py::one"])
        assert store.damaged or drift or store.prefixes == intact.prefixes
        DriftChecker(store).find_drift("a.py::one", old["a.py::one"])


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60)), max_size=8))
def test_the_sharing_decoder_follows_long_histories_that_grow_shrink_and_change(versions):
    decoder = SharingDecoder()
    for length, edited in versions:
        body = {"messages": [{"number": number, "edited": number == edited} for number in range(length)]}
        assert decoded(decoder, json.dumps(body)) == body
