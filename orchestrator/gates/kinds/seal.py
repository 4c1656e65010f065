"""`seal`: the run ends with a signed statement of what was checked, and on which tree.

The engine signs at the finish, after the rechecks. The gate only proves that the key is usable.
"""

from orchestrator.errors import ModegateError
from orchestrator.gates.abilities import Seals
from orchestrator.gates.protocol import CannotCheck, Context, Gate, Options, Result
from orchestrator.journal import signing


class SealGate(Gate[Options], Seals):
    def check(self, context: Context) -> Result:
        try:
            key = signing.key_id(signing.public_key(context.home))
        except ModegateError as error:
            raise CannotCheck(str(error)) from error
        return Result("passed", f"key {key[:12]} signs the seal at the finish", facts={"key": key})
