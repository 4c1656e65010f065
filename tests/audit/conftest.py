import pytest

from tests.audit import runs
from tests.support.postgres import Postgres


@pytest.fixture
def quick(project):
    """The project, with the workflow that `tests.audit.runs` takes it through."""
    runs.define(project)
    return project


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def team(postgres):
    """The URL of an empty database."""
    return postgres.url(postgres.new_database())
