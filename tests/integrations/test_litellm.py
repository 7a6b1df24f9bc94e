"""LiteLLM brings aiohttp, which also changes the route that google-genai takes."""


def test_the_gate(project):
    project.check_the_gate("with_litellm", "with_google_genai_beside_aiohttp")


def test_the_routes_documented_as_not_captured_are_not_passed_in_silence(project):
    project.install("not_captured")
    run = project.pytest("--prefix-snapshot")
    assert [failure for test, failure in run.failures.items() if test.startswith("test_")] == [""] * 2
    assert run.requests == {}
    assert (run.exit_code, [finding["rule"] for finding in run.findings]) == (1, ["nothing-recorded"])
