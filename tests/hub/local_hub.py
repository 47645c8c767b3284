"""As much of the Hub's HTTP interface as uploading and downloading use, on this computer."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote, urlparse

TOKEN = "hf_writer"
ROUTE = re.compile(r"/(?:api/(model|space)s/|(space)s/)?([\w-]+/[\w-]+)(?:/(\w+)/([^/]+)(?:/(.+))?)?")


def sha1(content):
    return hashlib.sha1(content).hexdigest()


class LocalHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.repos, self.downloads = f"http://127.0.0.1:{self.server_port}", {}, []
        self.cut_off = None  # the name of a file whose download breaks

    def commit(self, repo, files):
        repo.refs["main"] = sha = sha1(f"{len(repo.commits)}{id(repo)}".encode())
        repo.commits[sha] = files
        return sha

    def files(self, name, kind="model"):
        repo = self.repos[kind, name]
        return repo.commits[repo.refs["main"]]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, content, status=200, headers=None, short=False):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if short else body)

    def refuse(self, status, code):
        self.send({"error": code}, status, {"X-Error-Code": code})

    def create(self, options):
        kind, name = options.get("type", "model"), f"{options['organization'] or 'me'}/{options['name']}"
        exists = (kind, name) in self.server.repos
        if not exists:
            private = options.get("visibility") == "private" or bool(options.get("private"))
            repo = self.server.repos[kind, name] = SimpleNamespace(
                options=options, private=private, commits={}, refs={}
            )
            self.server.commit(repo, {".gitattributes": b""})
        self.send({"url": f"{self.server.url}/{'spaces/' * (kind == 'space')}{name}"}, 409 if exists else 200)

    def answer(self):
        path, hub = urlparse(self.path).path, self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        owner = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path == "/api/validate-yaml":
            return self.send({})
        if self.command == "POST" and not owner:
            return self.refuse(401, "Unauthorized")
        if path == "/api/repos/create":
            return self.create(json.loads(body))
        if not (route := ROUTE.fullmatch(path)):
            return self.refuse(404, "NotFound")

        api_kind, kind, name, verb, revision, file = (part and unquote(part) for part in route.groups())
        repo = hub.repos.get((api_kind or kind or "model", name))
        if not repo or (repo.private and not owner):
            return self.refuse(404, "RepoNotFound")
        if (sha := repo.refs.get(revision or "main", revision)) not in repo.commits:
            return self.refuse(404, "RevisionNotFound")
        files = dict(repo.commits[sha])

        if verb in (None, "revision"):
            siblings = [{"rfilename": file} for file in files]
            return self.send({"id": name, "sha": sha, "private": repo.private, "siblings": siblings})
        if verb == "tree":
            return self.send(
                [{"type": "file", "path": at, "size": len(it), "oid": sha1(it)} for at, it in files.items()]
            )
        if verb == "preupload":
            answers = [{**file, "uploadMode": "regular", "shouldIgnore": False} for file in json.loads(body)["files"]]
            return self.send({"files": answers})
        if verb == "commit":
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del files[line["value"]["path"]]
            sha = hub.commit(repo, files)
            return self.send({"commitUrl": f"{hub.url}/{name}/commit/{sha}", "commitOid": sha})
        if file not in files:
            return self.refuse(404, "EntryNotFound")
        hub.downloads += [file] * (self.command == "GET")
        return self.send(files[file], 200, {"X-Repo-Commit": sha, "ETag": sha1(files[file])}, file == hub.cut_off)

    do_GET = do_HEAD = do_POST = answer
