from tests.cli.conftest import analyze  # noqa: F401
