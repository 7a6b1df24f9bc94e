import anthropic
import httpx2
import openai
import pytest

from tests.capture.provider import Server
from tests.capture.support import KEY, capturing


@pytest.fixture
def exchanges():
    with capturing() as recorded:
        yield recorded


@pytest.fixture
def server():
    with Server() as running:
        yield running


# Plain HTTP needs no certificates, and loading them is most of the cost of a client.
@pytest.fixture
def http():
    with httpx2.Client(verify=False, trust_env=False, follow_redirects=True) as client:
        yield client


@pytest.fixture
def async_http():
    """The test closes it, inside its own event loop."""
    return httpx2.AsyncClient(verify=False, trust_env=False)


@pytest.fixture
def claude(server, http):
    return anthropic.Anthropic(api_key=KEY, base_url=server.url, http_client=http)


@pytest.fixture
def gpt(server, http):
    return openai.OpenAI(api_key=KEY, base_url=f"{server.url}/v1", http_client=http)


@pytest.fixture
def async_claude(server, async_http):
    return anthropic.AsyncAnthropic(api_key=KEY, base_url=server.url, http_client=async_http)


@pytest.fixture
def async_gpt(server, async_http):
    return openai.AsyncOpenAI(api_key=KEY, base_url=f"{server.url}/v1", http_client=async_http)
