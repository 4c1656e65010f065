"""The files that a patch touches, in the `*** Begin Patch` form or as a unified diff."""

_HEADERS = ("*** add file:", "*** update file:", "*** delete file:", "*** move to:")
_RENAMES = ("rename from ", "rename to ", "copy to ")


def patch_paths(text: str) -> list[str]:
    # Not splitlines(): a host ends lines at newlines only, and a path may hold the other breaks.
    lines = text.split("\n")
    # Hosts trim a line before they look for a header, so an indented one counts too.
    trimmed = (line.strip() for line in lines)
    paths = [
        line.partition(":")[2].strip() for line in trimmed if line.lower().startswith(_HEADERS)
    ]
    return list(dict.fromkeys(path for path in paths or _diff_paths(lines) if path))


def _diff_paths(lines: list[str]) -> list[str]:
    paths = []
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if line.startswith("--- ") and following.startswith("+++ "):
            for header, prefix in ((line, "a/"), (following, "b/")):
                paths.append(header[4:].partition("\t")[0].strip().strip('"').removeprefix(prefix))
        elif line.startswith(_RENAMES):
            paths.append(line.split(" ", 2)[2].strip())
    return [path for path in paths if path != "/dev/null"]
