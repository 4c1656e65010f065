"""A scripted model that holds any number of conversations, over any wire."""

import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.hosts.script import Heard
from tests.support.hosts.wires import ToolCall, text_of

# Whatever the model says carries its conversation's number, so a later request identifies itself.
TAG = re.compile(r"talk(\d+)_turn\d+")


class Conversation:
    def __init__(self, number, rig, script):
        self.number = number
        self.rig = rig
        self.ended = False
        self._script = script
        self._replies = None
        self._turns = itertools.count(1)
        self._awaited = []

    def reply(self, request, everything):
        """The calls or the text with which the model answers."""
        results = [request.results.get(call_id, "") for call_id in self._awaited]
        heard = Heard(everything, "\n".join(request.news), results, request.tools)
        turn = f"talk{self.number}_turn{next(self._turns)}"
        answer = self._advance(heard)
        calls = [] if isinstance(answer, str) else answer
        for index, call in enumerate(calls):
            call.id = f"{turn}_call{index}"
        self._awaited = [call.id for call in calls]
        return turn, calls, "" if calls else f"{answer}\n\n({turn})"

    def _advance(self, heard):
        try:
            if self._replies is None:
                self._replies = self._play(heard)
                return next(self._replies)
            return self._replies.send(heard)
        except StopIteration:
            self.ended = True
            return "done"

    def _play(self, heard):
        script = self._script(heard)
        heard = None
        while True:
            try:
                step = script.send(heard)
            except StopIteration:
                return
            if isinstance(step, list):
                heard = yield [call for action in step for call in self._calls(action)]
            elif step.kind == "say":
                heard = yield step.arguments["text"]
            else:
                for call in self._calls(step):
                    heard = yield [call]

    def _calls(self, action):
        if action.kind == "native":
            return [ToolCall(**action.arguments)]
        return getattr(self.rig, action.kind)(**action.arguments)


class Model:
    def __init__(self, rigs):
        self.failures = []  # what scripts raised; the test raises them again
        self.heard = []  # the text of every request
        self._rigs = rigs
        self._scripts = []
        self._conversations = []
        self._lock = threading.Lock()

    def on(self, marker, script):
        """Play `script` for each new prompt that holds `marker`: text, or a test of the prompt."""
        self._scripts.append((marker if callable(marker) else lambda text: marker in text, script))

    def answer(self, path, body):
        rig = self._rigs[path.split("/")[1]]
        request = rig.wire.read(body)
        everything = text_of(body)
        self.heard.append(everything)
        # A request with no tools is the host's own, for a title or a summary.
        conversation = self._find(rig, request) if request.tools else None
        try:
            if conversation:
                return rig.wire.write(*conversation.reply(request, everything))
        except Exception as failure:
            self.failures.append(failure)
        return rig.wire.write("aside", [], "done")

    def _find(self, rig, request):
        with self._lock:
            tags = TAG.findall(request.spoken)
            current = self._conversations[int(tags[-1])] if tags else None
            if current and not current.ended:
                return current
            for matches, script in self._scripts:
                if matches("\n".join(request.news)):
                    self._conversations.append(Conversation(len(self._conversations), rig, script))
                    return self._conversations[-1]
            return current

    def serve(self, listener):
        """Answer on a listening socket until the returned server is shut down."""
        server = ThreadingHTTPServer(listener.getsockname(), _Handler, bind_and_activate=False)
        server.socket.close()
        server.socket, server.model = listener, self
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return server


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.model.answer(self.path, body).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass
