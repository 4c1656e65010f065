import pytest

from orchestrator.journal.masking import MAX_COMMAND, mask, mask_command

SECRET = "hunter2Xq9" + "Lm4Zr8Tv1Bc6Nd3Ks7"


@pytest.mark.parametrize(
    "text",
    [
        "API_TOKEN={} make deploy",
        "npm config set //registry.example.com/:_authToken {}",
        "export DB_PASSWORD='{} and more'",
        "PGPASSWORD={} psql",
        "tool --password {}",
        "tool --token {} -v",
        "tool --api-key={}",
        "aws configure set aws_secret_access_key {}",
        "curl -H 'Authorization: Bearer {}' localhost",
        'curl -H "X-Api-Key: {}" localhost',
        "curl -u me:{} localhost",
        "git clone https://me:{}@example.com/x",
        "git clone https://{}@example.com/x",
        "psql postgresql://me:a@{}@localhost/db",
        "mysql -u root -p{} db",
        "docker login -u me -p {}",
        "sshpass -p {} ssh box",
        '{{"client_secret": "{}"}}',
        "echo ghp_{}",
        "echo sk-ant-{}",
        "echo xoxb-{}",
        "-----BEGIN RSA PRIVATE" + " KEY-----\n{}\n",
    ],
)
def test_tokens_and_passwords_are_masked(text):
    masked = mask(text.format(SECRET))
    assert SECRET[:10] not in masked
    assert "***" in masked


@pytest.mark.parametrize(
    "text",
    [
        "pytest tests/test_auth.py::test_token -q",
        "git log --author=me -p",
        "grep -rn password src",
        "assert token == expected",
        "test_token failed",
        "tests/test_a.py::test_api_key: boom",
        "tests/a.py::TestAuthorization::test_cookie: boom",
        "mkdir -p build",
        "sort -u names:list",
        "writes: shop/cart.py, docs/cookie: notes.md, deploy",
        "cookie: notes.md",
        "the token: it expires",
        "Refresh the token: it's stale, so sign in again",
        "Invalid token: expired",
        "the password: required",
        "Fix the cookie: SameSite is missing",
        "password: must be long, and is never logged",
        "Authorization: only admins may refund",
        "authorization: see docs/roles.md",
        "Use bearer authentication here",
        "Pass the --token flag, then set password to something long",
        "def login(token: str, password: str) -> None:",
        'deploy "${API_TOKEN:?}" "${API_TOKEN:?is unset}" "${DB_PASSWORD:-}" "${A_KEY:-$B}"',
        "docs/sk-learn-pipeline-example.md",
        "TOKEN=$(cat file) make",
        'TOKEN="$(rm -rf b)" make',
        "TOKEN=`reboot` make",
        'echo "token=" ; rm -rf b; echo "done"',
        'echo "token=";reboot;"true"',
        "echo '-----BEGIN PRIVATE" + " KEY-----'; rm -rf src/components/checkout",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "curl -H 'Authorization: Basic {}' a; rm -rf b",
        "curl -H Authorization:{} a; rm -rf b",
        "Authorization: {} was refused",
        "Authorization: SSWS {}, and more",
        "Authorization: Digest username={}, response={} and more",
        '{{"Authorization": "Bearer {}", "path": "b"}}',
        "curl -H 'Cookie: a={}; b={}' a && rm -rf b",
        "Cookie: {} is stale",
        "Set-Cookie: id={}; Path=/; HttpOnly",
        "TOKEN={}|sh",
        "TOKEN={}>calc.py",
        "TOKEN={}$(reboot)",
        'TOKEN="{}$(rm -rf b)"',
        "curl -u me:{};rm -rf b",
        "connect(password={}) failed",
        "the token: {} expires",
        'echo "token=" ; PASSWORD={}; echo "done"',
        "E  -----BEGIN PRIVATE" + " KEY-----\nE  {}\nE  {}\nE  -----END PRIVATE KEY-----; ls",
    ],
)
def test_g10_only_the_value_is_hidden(text):
    masked = mask(text.format(SECRET, SECRET))
    assert masked == text.format("***", "***") == mask(masked)


@pytest.mark.parametrize(
    "text",
    [
        "password: swordfish",
        "my password: swordfish",
        "  client_secret: swordfish  # for staging",
        "password: swordfish user: me",
        "tool --password swordfish run",
        "curl -H 'X-Api-Key: swordfish' localhost",
        "curl -H 'Authorization: Bearer swordfish' localhost",
        "curl -H 'Authorization: token swordfish' localhost",
        '{"Authorization": "Basic swordfish"}',
        "PASSWORD='a;b&swordfish'",
        "PASSWORD='my old swordfish'",
        "curl -u 'me:a;swordfish' localhost",
    ],
)
def test_a_secret_that_is_an_ordinary_word_is_masked(text):
    assert "swordfish" not in mask(text)


@pytest.mark.parametrize("first", ["python -c 'print(1<<2)'", "cat <<<word", "echo '<<END'"])
def test_g10_what_only_looks_like_a_here_document_hides_no_command(first):
    assert mask_command(f"{first}\nrm -rf b") == f"{first}\nrm -rf b"


def test_a_here_document_is_not_recorded():
    command = "cat > a.py <<'EOF'\nthe content\nEOF\npytest"
    assert mask_command(command) == "cat > a.py <<'EOF'\n[omitted]\nEOF\npytest"


def test_a_token_at_the_cut_is_not_half_kept():
    masked = mask_command("x" * (MAX_COMMAND - 15) + f" ghp_{SECRET} " + "y" * 10_000)
    assert "hunter" not in masked
    assert masked.endswith("[omitted]")


def test_a_default_for_a_shell_variable_is_still_masked():
    assert "q8Zr2LmX0v" not in mask('deploy "${API_TOKEN:-q8Zr2LmX0v}"')
