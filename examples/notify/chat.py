"""Posts Modegate's notices to a chat's incoming webhook, as {"text": ...}.

Copy it to .modegate/chat.py, put the webhook's address in $CHAT_WEBHOOK, and add to the config:

    notify: {run: python3 -I .modegate/chat.py}
"""

import json
import os
import re
import sys
import urllib.request

VERBS = {"waiting": "waits for a person", "failed": "failed", "finished": "finished"}
# Chats find mentions and links by these characters, so each gives way to a lookalike.
LOOKALIKES = str.maketrans("@<>&[]`", "\uff20\u2039\u203a\uff06\uff3b\uff3d'")
MAX_LENGTH, MAX_REQUESTS = 300, 5


def inert(text):
    """One short line that mentions nobody and links nowhere. An agent may have written `text`."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    line = line.translate(LOOKALIKES)
    line = re.sub(r":(?=\S)", "\u2236", re.sub(r"\.(?=\S)", "\u2024", line))
    return line if len(line) <= MAX_LENGTH else f"{line[:MAX_LENGTH]}\u2026"


def message(notice):
    what = f"{notice['project']}: {notice['workflow'] or 'a run'} {VERBS[notice['event']]}"
    lines = [what + (" (only observed)" if notice["observed"] else ""), notice["task"]]
    for request in notice["requests"][:MAX_REQUESTS]:
        lines += [request["title"], *request["lines"][:1]]
        if needed := request.get("still_needed"):
            lines.append(f"Still needed: {needed}")
    lines.append(notice["failure"])
    return "\n".join([*(inert(line) for line in lines if line), notice["link"]])


if __name__ == "__main__":
    address = os.environ.get("CHAT_WEBHOOK") or sys.exit("Set CHAT_WEBHOOK to the chat's webhook.")
    body = json.dumps({"text": message(json.load(sys.stdin))}).encode()
    post = urllib.request.Request(address, body, {"Content-Type": "application/json"})
    try:
        urllib.request.urlopen(post).close()
    except OSError as error:
        sys.exit(f"The webhook did not take the message: {error}")
