from tests.audit.conftest import audit  # noqa: F401
