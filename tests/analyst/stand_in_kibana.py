"""A stand-in for the calls that `setup` makes to Kibana. It keeps what it is given, and every request."""

import email
import json
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

SPACE = "ot"
KEY = "a2V5OnNlY3JldA=="
RULES = "/api/detection_engine/rules"


class _Kibana(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        media = self.headers.get("content-type", "")
        if media.startswith("multipart/form-data"):
            (part,) = email.message_from_bytes(f"content-type: {media}\n\n".encode() + body).get_payload()
            lines = part.get_payload(decode=True).splitlines()
            name = part.get_param("name", header="content-disposition")
            body = {name: {"filename": part.get_filename(), "objects": [json.loads(line) for line in lines]}}
        else:
            body = json.loads(body) if body and media == "application/json" else None
        path = url.path.removeprefix(f"/s/{SPACE}")
        self.server.requests.append((self.command, path, query, media.partition(";")[0], body))
        if self.headers.get("authorization") != f"ApiKey {KEY}":
            status, content = 401, {"message": "Unauthorized"}
        elif self.command != "GET" and "kbn-xsrf" not in self.headers:
            status, content = 400, {"message": "Request must contain a kbn-xsrf header."}
        else:
            content = self.route(path, query, body) if path != url.path else None
            status, content = (404, {"message": "Not Found"}) if content is None else (200, content)
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def route(self, path, query, body):
        state = self.server
        match self.command, path.split("/")[2:]:
            case "GET", ["spaces", "space", name] if name == SPACE:
                return {"id": name}
            case "POST", ["saved_objects", "_import"] if body["file"]["filename"].endswith(".ndjson"):
                given = {each["id"]: each for each in body["file"]["objects"]}
                refused = state.refused | (set() if query.get("overwrite") == "true" else set(state.objects))
                errors = [{"id": name, "error": {"type": "conflict"}} for name in given if name in refused]
                state.objects |= {} if errors else given
                return {"success": not errors, "errors": errors}
            case "GET", ["detection_engine", "rules"]:
                return state.rules.get(query["rule_id"])
            case "POST", ["detection_engine", "rules"] if body["rule_id"] not in state.rules:
                return state.rules.setdefault(
                    body["rule_id"], body | {"id": str(uuid.uuid4()), "actions": []}
                )
            case "PATCH", ["detection_engine", "rules"]:
                state.rules[body["rule_id"]] |= body
                return state.rules[body["rule_id"]]
            case "POST", ["detection_engine", "rules", rule, "exceptions"]:
                state.exceptions += [(rule, item) for item in body["items"]]
                return body["items"]
            case "GET", ["exception_lists", "items"]:
                return next(
                    (item for _, item in state.exceptions if item["item_id"] == query["item_id"]), None
                )
        return None

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass


@contextmanager
def stand_in_kibana(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Kibana) as server:
        server.requests, server.objects, server.rules, server.exceptions, server.refused = (
            [],
            {},
            {},
            [],
            set(),
        )
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
