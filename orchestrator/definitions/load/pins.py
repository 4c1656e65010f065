"""What may stand for a bundle's repository and for its commit."""

import re

COMMIT = re.compile(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}")
SCHEMES = ("https", "http", "ssh", "git", "file")
_LOGIN = re.compile(r"""(?<=://)(?!git@)[^\s"]{1,2000}(?=@)|(?<=\w\?)\w+=[^\s"',}]+""")


def checked_address(value: str) -> str:
    """An address that git can only read as a place. No message repeats it: it may hold a token."""
    helper = re.match(r"[\w+.-]*::", value)
    scheme = re.match(r"([\w+.-]+)://", value)
    if helper or (scheme and scheme[1] not in SCHEMES):
        raise ValueError(f"'git' takes a path, or an address for one of {', '.join(SCHEMES)}")
    if re.match(r"(\w+://)?([^/]*@)?\[?-", value) or not value.isprintable():
        raise ValueError("this is not a repository's address; give the one that you would clone")
    return value


def checked_commit(value: object) -> str:
    if not (isinstance(value, str) and COMMIT.fullmatch(value)):
        raise ValueError(
            "'rev' takes a full commit id, because a branch, a tag or a short id can come to mean "
            "other content; `git rev-parse` in the bundle's repository gives it"
        )
    return value.lower()


def without_logins(text: str) -> str:
    """Text with stars for each address's login and query. Columns stay where they were."""
    return _LOGIN.sub(lambda found: "*" * len(found[0]), text)


def described(address: str, rev: str) -> str:
    return f"{without_logins(address)} at {rev[:12]}"
