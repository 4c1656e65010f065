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
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


def test_a_here_document_is_not_recorded():
    command = "cat > a.py <<'EOF'\nthe content\nEOF\npytest"
    assert mask_command(command) == "cat > a.py <<'EOF'\n[omitted]\nEOF\npytest"


def test_a_token_at_the_cut_is_not_half_kept():
    masked = mask_command("x" * (MAX_COMMAND - 15) + f" ghp_{SECRET} " + "y" * 10_000)
    assert "hunter" not in masked
    assert masked.endswith("[omitted]")
