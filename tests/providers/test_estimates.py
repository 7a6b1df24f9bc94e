"""Token estimates, against o200k_base and the figures in the providers' guides."""

import json
import struct
from base64 import b64encode, urlsafe_b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._providers.media import Media, measure_media
from tests.reviewing import POLICY, assistant, call, chat, claude, predicted, result, review, tool, user

PROSE = "If a parcel has not arrived within ten days, the customer may ask for a refund or wait for a new one. "
CODE = "def total(order):\n    return sum(line.price * line.count for line in order.lines if not line.returned)\n\n"
ROWS = json.dumps({"id": 48213, "sku": "BT-2291", "price": 129.95, "shipped": "2026-03-14"}) + "\n"
JAPANESE = "荷物が十日以内に届かない場合、お客様は返金を求めることができます。"


def total(request):
    return predicted(request)[0].total


def asked(model, *parts):
    return {"model": model, "messages": [user(*parts)]}


def png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height)


def image_url(data, detail="auto"):
    return {"type": "image_url", "image_url": {"url": f"data:;base64,{b64encode(data).decode()}", "detail": detail}}


def source(kind, data):
    return {"type": kind, "source": {"type": "base64", "data": b64encode(data).decode()}}


@pytest.mark.parametrize("repeats", [20, 2000], ids=["counted", "sampled"])
@pytest.mark.parametrize(("sample", "real"), [(PROSE, 24), (CODE, 23), (ROWS, 36), (JAPANESE, 24)], ids=range(4))
def test_text_of_each_kind(sample, real, repeats):
    tolerance = 0.25 if sample is ROWS else 0.15  # text that is mostly numbers is undercounted
    assert total(asked("gpt-5.4", sample * repeats)) == pytest.approx(real * repeats, rel=tolerance)


def test_filler_counts_like_prose():
    filler, prose = (total(asked("gpt-5.4", each)) for each in ("x" * len(PROSE) * 40, PROSE * 40))
    assert filler == pytest.approx(prose, rel=0.1)


def test_claudes_newer_vocabulary_takes_more_tokens():
    assert 1.25 < total(asked("claude-opus-4-7", PROSE * 40)) / total(asked("claude-opus-4-6", PROSE * 40)) < 1.5


@pytest.mark.parametrize(
    ("model", "choice", "documented"),
    [("claude-sonnet-4-6", "auto", 496), ("claude-sonnet-4-6", "any", 588), ("claude-opus-5", "none", 286)],
)
def test_claudes_tool_preamble(model, choice, documented):
    plain = claude(chat(1), model=model)
    with_tool = plain | {"tools": [{"name": "a"}], "tool_choice": {"type": choice}}
    assert total(with_tool) - total(plain) == pytest.approx(documented, abs=15)


def test_a_tool_whose_schema_the_provider_supplies():
    own, built_in = (claude(chat(1), tools=[{"type": kind, "name": "bash"}]) for kind in ("custom", "bash_20250124"))
    assert total(built_in) - total(own) == pytest.approx(245, abs=15)


def test_an_output_schema_is_part_of_the_prompt():
    output = {"type": "json_schema", "json_schema": {"schema": {"description": PROSE * 20}}}
    plain = asked("gpt-5.4", "Hi")
    assert total(plain | {"response_format": output}) > total(plain) + 300
    assert total(plain | {"response_format": {"type": "json_object"}}) == total(plain)


@pytest.mark.parametrize(
    ("model", "size", "detail", "documented"),
    [
        ("claude-sonnet-4-6", (1000, 1000), "auto", 1296),
        ("claude-sonnet-4-6", (4000, 3000), "auto", 1568),
        ("claude-opus-4-7", (1920, 1080), "auto", 2691),
        ("gpt-4o", (1024, 1024), "high", 765),
        ("gpt-4o", (2048, 4096), "high", 1105),
        ("gpt-4o", (2048, 4096), "low", 85),
        ("gpt-4o-mini", (100, 100), "auto", 8500),
        ("gpt-6-astra", (1024, 1024), "high", 1229),
        ("gpt-6-astra", (2048, 2048), "high", 3000),
        ("gpt-6-astra", (2048, 2048), "low", 307),
        ("gemini-2.0-flash", (384, 200), "auto", 258),
        ("gemini-2.0-flash", (960, 540), "auto", 1548),
        ("gemini-3.5-flash", (960, 540), "auto", 1120),
    ],
)
def test_an_image_by_its_size(model, size, detail, documented):
    image = source("image", png(*size)) if "claude" in model else image_url(png(*size), detail)
    assert total(asked(model, image)) == pytest.approx(documented, abs=4)


def test_an_image_inside_a_tool_result_counts():
    small, large = (
        claude([*chat(1), assistant(call(1)), user(result(1, [source("image", png(side, side))]))])
        for side in (28, 280)
    )
    assert total(large) - total(small) == pytest.approx(99, abs=8)


@pytest.mark.parametrize(
    "data",
    [
        png(640, 480),
        b"GIF89a" + struct.pack("<HH", 640, 480),
        b"\xff\xd8\xff\xe0\0\x06JFIF\xff\xc4\0\x07table\xff\xc2\0\x11\x08" + struct.pack(">HH", 480, 640),
        b"RIFF\0\0\0\0WEBPVP8 \0\0\0\0\0\0\0\x9d\x01\x2a" + struct.pack("<HH", 640, 480),
        b"RIFF\0\0\0\0WEBPVP8L\0\0\0\0\x2f" + struct.pack("<I", 639 | 479 << 14),
        b"RIFF\0\0\0\0WEBPVP8X" + bytes(8) + struct.pack("<HxHx", 639, 479),
    ],
    ids=["png", "gif", "jpeg", "webp", "lossless webp", "extended webp"],
)
@pytest.mark.parametrize("encode", [b64encode, urlsafe_b64encode])
def test_the_size_is_read_from_the_file(data, encode):
    assert measure_media("file", {"data": encode(data).decode()}) == Media("image", 640, 480)


@given(st.sampled_from([b"", png(0, 0), b"\x89PNG", b"\xff\xd8\xff", b"RIFF\0\0\0\0WEBPVP8L"]), st.binary(max_size=12))
def test_a_damaged_image_still_has_a_size(start, rest):
    assert total(asked("gpt-4o", image_url(start + rest))) > 85


@pytest.mark.parametrize("url", ["https://shop.test/boot.png", "not base64: é"])
def test_an_image_that_is_not_in_the_body_gets_a_common_size(url):
    assert measure_media("image_url", {"image_url": {"url": url}}) == Media()


def test_a_pdf_by_its_pages_and_a_text_file_by_its_text():
    pdf = b"%PDF-1.4 <</Type /Pages>>" + b"<</Type /Page>>" * 3
    plain = {"type": "document", "source": {"type": "text", "data": PROSE * 20}}
    as_text = total(asked("claude-sonnet-4-6", PROSE * 20))

    assert total(asked("claude-sonnet-4-6", source("document", pdf))) == pytest.approx(3 * 1600, abs=4)
    assert total(asked("claude-sonnet-4-6", plain)) == as_text
    assert total(asked("claude-sonnet-4-6", source("document", (PROSE * 20).encode()))) == as_text


def test_a_block_that_two_models_share_is_counted_for_each():
    bodies = [
        claude([user(POLICY)], model=model, tools=[tool("find")]) for model in ["claude-opus-4-6", "claude-opus-5"] * 2
    ]
    together = predicted(*(Exchange("", json.dumps(body).encode()) for body in bodies))
    assert [usage.total for usage in together] == [total(body) for body in bodies]


def test_a_part_of_a_block_gets_its_share():
    [step] = review([claude([user(PROSE * 40)])]).requests
    before, after = step.prompt.tokens_before(1), step.prompt.tokens_before(2)
    shares = [step.prompt.tokens_before(1, len(PROSE) * part) for part in (0, 20, 40)]
    assert shares == [before, pytest.approx((before + after) / 2, abs=1), after]
