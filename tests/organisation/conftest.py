from tests.support.organisation import policies  # noqa: F401 (a fixture)
