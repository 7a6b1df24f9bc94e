"""anthropic 0.73 and openai 2.14 send through httpx, where respx and pytest-httpx intercept."""


def test_the_gate(project):
    project.check_the_gate("with_sdks", "with_mocks", "with_http_mocks")


def test_the_gate_sees_an_edit_that_a_cassette_hides(project):
    project.check_the_gate("with_vcrpy")
    assert len(project.server.bodies) == 4, "only the first run may reach the provider"
