"""A request's subject: the text that says what it is about, and that an answer counts for."""

# How the subject of a request begins, when it is about a move or a call and not about a gate.
ABOUT_A_MOVE, ABOUT_A_CALL = "move:", "call:"
ABOUT_A_COMMAND = "move:run:"
ABOUT_A_WAIVER = "waiver of "  # then the gates' names, with commas
COMMAND_OF = "command of "  # with a step's name, what a person waives to count that step as done


def gates_waived_in(subject: str) -> list[str]:
    """The gates that are waived once a request with this subject is granted."""
    names = subject.removeprefix(ABOUT_A_WAIVER)
    return names.split(",") if names != subject else []


def tree_in(subject: str) -> str:
    """A request about the files as they stand has their tree at the end of its subject."""
    return subject.rpartition(":")[2]
