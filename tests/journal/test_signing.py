import os
import stat

import pytest

from orchestrator.errors import Refused
from orchestrator.journal import signing


def test_only_the_signing_key_and_type_verify(tmp_path):
    mine, theirs = str(tmp_path / "a"), str(tmp_path / "b")
    envelope = signing.sign(mine, "text", {"a": 1})
    assert signing.verify(envelope, "text", signing.public_key(mine)) == {"a": 1}
    for changed, type, home in [
        (envelope, "text", theirs),
        (envelope, "other", mine),
        ({**envelope, "payload": "eyJhIjoyfQ=="}, "text", mine),
        ({**envelope, "signatures": []}, "text", mine),
        ("nonsense", "text", mine),
    ]:
        with pytest.raises(Refused):
            signing.verify(changed, type, signing.public_key(home))


def test_the_private_key_is_its_owners_alone(tmp_path):
    signing.public_key(str(tmp_path))
    assert stat.S_IMODE(os.stat(tmp_path / "keys/signing.pem").st_mode) == 0o600
