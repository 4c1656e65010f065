import pytest

from orchestrator.worktree.address import plain


@pytest.mark.parametrize(
    "url",
    [
        "https://forge.example/acme/shop",
        "https://user:p@ss/word@Forge.example:8443/acme/shop.git/?token=1",
        "git@forge.example:acme/shop.git",
        "ssh://git@forge.example:22/acme/shop.git",
    ],
)
def test_every_spelling_of_a_remote_is_one_address_with_no_password(url):
    assert plain(url, "/work") == "forge.example/acme/shop"


def test_a_remote_on_disk_is_its_folder():
    assert plain("../a b.git", "/srv/work") == plain("file:///srv/a%20b.git", "/") == "/srv/a b"
