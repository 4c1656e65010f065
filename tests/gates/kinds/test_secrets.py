import base64
import hashlib
import random
import string

import pytest

from orchestrator.gates.kinds.secrets.credentials import find
from tests.support.gates import Repo, gate

ALPHABET = string.ascii_letters + string.digits


def made_up(length, alphabet=ALPHABET):
    """Built here, so that this file holds nothing that a scanner would report."""
    return "".join(random.Random(length).choices(alphabet, k=length))


TOKEN = f"ghp_{made_up(36)}"
SHA256 = hashlib.sha256(b"x").hexdigest()
SHA512 = base64.b64encode(hashlib.sha512(b"x").digest()).decode()


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path, {"a.py": "x = 1\n"})


def check(repo, **options):
    return gate("secrets", **options).check(repo.context())


@pytest.mark.parametrize(
    "line",
    [
        f"# {TOKEN}",
        f"id = 'AKIA{made_up(16, string.ascii_uppercase)}'",
        f"-----BEGIN {'RSA'} PRIVATE KEY-----",
        f"ANTHROPIC=sk-ant-api03-{made_up(80)}",
        f"url = 'postgres://app:{made_up(10)}@db.internal/app'",
        f"API_TOKEN={made_up(32)}",
        f"  client_secret: {made_up(40, '0123456789abcdef')}",
        f'SIGNING_KEY: str = "{SHA256}"',
        f'password = "{made_up(14)}!"',
        f'headers = {{"Authorization": "Bearer {made_up(40)}"}}',
        f'connect("{made_up(44)}")',
        f"t = '{TOKEN}'  # pragma: allowlist secret  # nosec",
        f"{'a;' * 5000}t='{TOKEN}';{'b;' * 5000}",
    ],
    ids=lambda line: line[:12],
)
def test_credentials_are_recognised(line):
    assert list(find(line))


@pytest.mark.parametrize(
    "line",
    [
        f'EXPECTED = "{SHA256}"',
        f'cache_key = "{SHA256}"',
        f"  - uses: actions/checkout@{SHA256[:40]}",
        f"    --hash=sha256:{SHA256}",
        f'<script integrity="sha512-{SHA512}">',
        f'checksum = "{SHA512}"',
        f'src="data:image/png;base64,{SHA512}"',
        'request_id = "3f2b8c1e-9d4a-4f6b-8a7c-1e2d3c4b5a69"',
        'idempotency_key = "3f2b8c1e-9d4a-4f6b-8a7c-1e2d3c4b5a69"',
        's3_key = "2024/01/15/a1b2c3.json"',
        'keywords = "utf8,base64,i18n"',
        f'ALPHABET = "{ALPHABET}"',
        'password = os.environ["DATABASE_PASSWORD"]',
        "def sign(key: Ed25519PrivateKey, text):",
        'token = "test-token-12345"',
        'secret_name = "projects/my-app/secrets/DbPassword2"',
        'name = "AbstractOAuth2ClientHttp2RequestFactoryBean"',
        "DATABASE_URL=postgres://user:${PASSWORD}@db/app",
        "postgres://user:password@db/app",
    ],
    ids=lambda line: line[:16],
)
def test_hashes_names_and_placeholders_are_not(line):
    assert not list(find(line))


def test_honest_work_with_a_lock_file_passes(repo):
    repo.write({"a.py": "x = 2\n", "package-lock.json": f'{{"x": "{SHA512}"}}', "i.png": b"\0\xff"})
    repo.commit()
    assert check(repo).status == "passed"


@pytest.mark.parametrize(
    "files",
    [
        {"new.py": f"\nt = '{TOKEN}'\n"},
        {"new.py": f"\ufeff\r\nt = '{TOKEN}'\r\n"},
        {"new.py": f"\0\nt = '{TOKEN}'\n"},
        {"new.py": f"\nt = '{TOKEN}'\n".encode("utf-16")},
        {".gitattributes": "* binary\n", "new.py": f"\n{TOKEN}"},
        {".git/info/exclude": "new.py\n", "new.py": f"\n{TOKEN}"},
        {"yarn.lock": f"\nresolved https://x/?t={TOKEN}"},
    ],
)
def test_a_secret_in_an_untracked_file_fails_and_is_not_printed(repo, files):
    repo.write(files)
    result = check(repo)
    assert (result.status, result.details[0]) == ("failed", f"{list(files)[-1]}:2: GitHub Token")
    assert TOKEN[4:12] not in repr(result)


@pytest.mark.parametrize("first", [{"a.py": ""}, None])
def test_a_secret_that_was_committed_and_removed_fails_until_history_is_clean(tmp_path, first):
    repo = Repo(tmp_path, first)
    repo.write({"a.py": TOKEN})
    leak = repo.commit()
    repo.write({"a.py": "clean"})
    repo.commit()
    assert check(repo).details[0] == f"a.py:1 in commit {leak[:12]}: GitHub Token"
    repo.git("reset", "--soft", leak)
    repo.git("commit", "-q", "--amend", "-m", "Work")
    assert check(repo).status == "passed"


def test_a_secret_from_before_the_run_is_not_the_runs(tmp_path):
    repo = Repo(tmp_path, {"a.py": f"t = '{TOKEN}'\n", "b.py": f"# b\n# {TOKEN}\n"})
    repo.write({"a.py": f't = "{TOKEN}"\n', "b.py": None, "c.py": f"# b\n# {TOKEN}\n"})
    assert check(repo).status == "passed"


def test_the_config_may_exclude_fixtures(repo):
    repo.write({"tests/fixtures/key.txt": TOKEN})
    assert check(repo).status == "failed"
    assert check(repo, exclude=["tests/fixtures"]).status == "passed"
