"""Reading every mode that Amplifier accepts, with a warning for each mistake in it.

Amplifier silently ignores misspelt keys and odd values. Here the author's probable meaning is
applied if it forbids something, and never if it permits something.
"""

import re
from typing import Any

from pydantic import ValidationError

from orchestrator.definitions.fields import reads_as_false
from orchestrator.definitions.load.documents import Document, KeyPath
from orchestrator.definitions.load.models import TIERS, Contributions, Mode
from orchestrator.definitions.load.validation import describe, shown
from orchestrator.definitions.problems import Problem, hint, nearest
from orchestrator.policy.effects import lineage

_MODE: KeyPath = ("mode",)
_TOOLS: KeyPath = ("mode", "tools")
_KEYS = [*Mode.model_fields, *TIERS]
# Other words that authors use for a key, which are too different to be found as misspellings.
_SYNONYMS = {
    "tools": ("tool_policies", "tool_policy", "policy", "permissions"),
    "safe": ("allow", "allowed", "allowed_tools", "safe_tools"),
    "warn": ("warn_tools",),
    "confirm": ("ask", "confirm_tools"),
    "block": ("deny", "denied", "forbid", "forbidden", "blocked_tools", "block_tools"),
    "allowed_transitions": ("transitions", "next"),
    "default_action": ("default",),
    "verify": ("gates",),
}
_SHORTCUT = re.compile(r"[a-z][a-z0-9_-]*")


def normalise(document: Document, problems: list[Problem]) -> dict[str, Any]:
    """The frontmatter as the `ModeFile` model takes it, adding warnings to `problems`."""
    data = document.data
    if not isinstance(data, dict) or not isinstance(data.get("mode"), dict):
        message = "the frontmatter needs a 'mode:' key, with the mode's fields indented under it"
        raise document.key_at("mode").failure("invalid-value", message)
    return {"mode": _Reader(document, problems).read()}


def _intended(key: str) -> str | None:
    """The key that the author probably meant."""
    plain = key.strip().lower().replace("-", "_")
    synonym = next((name for name, words in _SYNONYMS.items() if plain in words), None)
    return synonym or nearest(plain, _KEYS)


def entries_in(value: Any) -> list[str]:
    if isinstance(value, str):
        return [entry.strip() for entry in value.split(",") if entry.strip()]
    return [entry for entry in value if isinstance(entry, str)] if isinstance(value, list) else []


def _rank(action: Any) -> int:
    """How strict a default action is. An unrecognised action counts as the strictest."""
    action = "safe" if action == "allow" else action
    return TIERS.index(action if action in TIERS else "block")


class _Reader:
    def __init__(self, document: Document, problems: list[Problem]) -> None:
        self.document = document
        self.problems = problems
        self.written: dict[str, Any] = document.data["mode"]
        self.mode = {key: value for key, value in self.written.items() if key in Mode.model_fields}

    def read(self) -> dict[str, Any]:
        for key in ("name", "description"):
            self.mode[key] = " ".join(str(self.written.get(key) or "").split())
        self._shortcut()
        self._boolean("advertised")
        self._boolean("allow_clear")
        self._gate_policy()
        self._contributions()
        if self.written.get("allowed_transitions") is not None:
            value = self.written["allowed_transitions"]
            self.mode["allowed_transitions"] = self._list(value, (*_MODE, "allowed_transitions"))
        tools = self._tools()
        self._stray_keys((), self.document.data, ["mode"])
        self._stray_keys(_MODE, self.written, list(Mode.model_fields))
        self._stray_keys(_TOOLS, tools, [*TIERS, "default_action"])
        for path, value in self.document.replaced:
            self._warn_of_key(path, f"'{path[-1]}' is given twice; merge the two")
            if path[:-1] in ((), _MODE, _TOOLS):
                self._tighten(str(path[-1]), value)
        return self.mode

    def _shortcut(self) -> None:
        name = self.mode["name"] or self.document.source.path.stem
        value, path = self.written.get("shortcut", name), (*_MODE, "shortcut")
        if value is True:
            self._warn_of_value(path, f"'shortcut' takes a word or false; using '{name}'")
            value = name
        word = str(value).strip().lower() if value else ""
        if word and "shortcut" in self.written and reads_as_false(word):
            message = f"this asks for a shortcut called '{word}'; write false, unquoted, for none"
            self.problems.append(self.document.at(*path).problem("quoted-false", message))
        if word and not _SHORTCUT.fullmatch(word):
            if "shortcut" in self.written:
                self._warn_of_value(
                    path, "a shortcut is a letter, then letters, digits, '_' or '-'"
                )
            word = ""
        self.mode["shortcut"] = word or False

    def _boolean(self, key: str) -> None:
        value = self.written.get(key, True)
        self.mode[key] = str(value).lower() in ("true", "yes", "on", "1")
        if not isinstance(value, bool):
            rule = "quoted-false" if str(value).lower() == "false" else "doubtful-value"
            read = str(self.mode[key]).lower()
            message = f"'{key}' takes true or false, unquoted; {shown(value)} is read as {read}"
            self.problems.append(self.document.at(*_MODE, key).problem(rule, message))

    def _gate_policy(self) -> None:
        value, choices = self.written.get("gate_policy"), ("auto", "warn", "confirm")
        if value is not None and value not in choices:
            message = f"{shown(value)} is read as 'confirm'{hint(str(value), choices)}"
            self._warn_of_value((*_MODE, "gate_policy"), message)
            self.mode["gate_policy"] = "confirm"

    def _contributions(self) -> None:
        path, known = (*_MODE, "contributes"), Contributions.model_fields
        written = self._mapping(self.written.get("contributes") or {}, path)
        self.mode["contributes"] = {}
        for key, value in written.items():
            if key in known:
                self._contribution(key, value)
            elif key in ("tools", "config"):
                message = f"'contributes.{key}' is reserved and has no effect; set it in the host"
                self._warn_of_key((*path, key), message)
            else:
                self._warn_of_key((*path, key), f"unknown key '{key}'{hint(key, known)}")

    def _contribution(self, key: str, value: Any) -> None:
        try:
            Contributions.model_validate({key: value})
        except ValidationError as failure:
            error = failure.errors()[0]
            message = f"{describe(Contributions, error)[1]}; no {key} will be mounted"
            self._warn_of_value((*_MODE, "contributes", *error["loc"]), message)
        else:
            self.mode["contributes"][key] = value

    def _tools(self) -> dict[str, Any]:
        tools = self._mapping(self.written.get("tools", {}), _TOOLS)
        self.mode["tools"] = {t: self._list(tools.get(t, []), (*_TOOLS, t)) for t in TIERS}
        ranks = []
        for path, holder in ((_MODE, self.written), (_TOOLS, tools)):
            if "default_action" in holder:
                value, choices = holder["default_action"], ("allow", *TIERS)
                ranks.append(_rank(value))
                if value not in choices:
                    meant = "allow" if value == "continue" else str(value)
                    message = f"{shown(value)} is read as 'block'{hint(meant, choices)}"
                    self._warn_of_value((*path, "default_action"), message)
        self.mode["default_action"] = TIERS[max(ranks, default=-1)]
        return tools

    def _mapping(self, value: Any, path: KeyPath) -> dict[str, Any]:
        if isinstance(value, dict):
            return value
        self._warn_of_value(
            path, f"'{path[-1]}' takes keys with values, not {shown(value)}; it is ignored"
        )
        return {}

    def _list(self, value: Any, path: KeyPath) -> list[str]:
        entries = [entry for entry in entries_in(value) if entry.strip()]
        if not isinstance(value, list):
            self._warn_of_value(path, f"'{path[-1]}' takes a list; write [{', '.join(entries)}]")
            return entries
        for index, entry in enumerate(value):
            if not isinstance(entry, str) or not entry.strip():
                fix = "remove it" if reads_as_false(entry) else "put a name in quotes"
                self._warn_of_value((*path, index), f"{shown(entry)} is not a name; {fix}")
        return entries

    def _stray_keys(self, path: KeyPath, holder: dict[str, Any], known: list[str]) -> None:
        for key, value in holder.items():
            if key in known:
                continue
            intended = _intended(key)
            home = _TOOLS if intended in TIERS else _MODE
            if intended is None:
                message = f"unknown key '{key}'{hint(key, known)}"
            elif intended == key:
                message = f"'{key}' belongs directly under '{home[-1]}:'"
            else:
                where = "" if home == path else f" under '{home[-1]}:'"
                message = f"unknown key '{key}'; did you mean '{intended}'{where}?"
            self._warn_of_key((*path, key), message)
            self._tighten(intended, value)

    def _tighten(self, key: str | None, value: Any) -> None:
        """Apply an unknown, misplaced or repeated key, but only where it tightens the mode."""
        mode = self.mode
        if key in ("mode", "tools") and isinstance(value, dict):
            for inner, item in value.items():
                self._tighten(_intended(inner), item)
        elif key in TIERS:
            rank = _rank(key)
            mode["tools"][key] += [e for e in entries_in(value) if rank > self._rank_of(e)]
        elif key == "default_action":
            mode[key] = TIERS[max(_rank(mode[key]), _rank(value))]
        elif key == "allowed_transitions" and value is not None:
            listed = mode.get(key)
            mode[key] = [n for n in entries_in(value) if listed is None or n in listed]
        elif key == "allow_clear" and value is not True:
            mode[key] = False
        elif key == "gate_policy" and value == "confirm":
            mode[key] = value
        elif key == "verify" and isinstance(value, list):
            gates = mode.get(key) or []
            gates = gates if isinstance(gates, list) else [gates]
            mode[key] = [*gates, *(gate for gate in value if gate not in gates)]

    def _rank_of(self, entry: str) -> int:
        """How strictly the mode treats an entry so far."""
        for name in [entry, *lineage(entry.partition("(")[0])]:
            if ranks := [rank for rank, t in enumerate(TIERS) if name in self.mode["tools"][t]]:
                return max(ranks)
        # The result stays below `block`, so that a stray `block` entry is always applied: it can
        # override a broader entry even when the default is to block.
        return min(_rank(self.mode["default_action"]), _rank("confirm"))

    def _warn_of_value(self, path: KeyPath, message: str) -> None:
        self.problems.append(self.document.at(*path).problem("doubtful-value", message))

    def _warn_of_key(self, path: KeyPath, message: str) -> None:
        self.problems.append(self.document.key_at(*path).problem("ignored-key", message))
