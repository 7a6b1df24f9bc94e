import pytest


@pytest.mark.parametrize(
    "suite", ["with_langchain", "with_pydantic_ai", "with_openai_agents", "with_google_genai", "with_boto3"]
)
def test_the_gate(suite, project):
    project.check_the_gate(suite)
