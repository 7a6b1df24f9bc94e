import pytest

from tests.capture.provider import Server

pytest.register_assert_rewrite("tests.integrations.project")

from tests.integrations.project import Project  # noqa: E402


@pytest.fixture
def project(tmp_path):
    with Server() as server:
        yield Project(tmp_path, server)
