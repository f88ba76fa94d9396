"""An ordinary Flask app that knows nothing of hostlatch."""

import hashlib
import json
import os
import time

from flask import Flask, Response, request, session

MEBIBYTE = bytes(range(256)) * 4096
state = {"streams": 0, "uploads": []}
app = Flask(__name__, static_folder=".", static_url_path="/static")
app.secret_key = "the app's own"


@app.route("/", methods=["GET", "POST"])
def index():
    session["posts"] = session.get("posts", 0) + (request.method == "POST")
    return f"<h1>the app</h1><form method=post><button>{session['posts']} posts</button></form>"


@app.get("/health")
def health():
    return {"pid": os.getpid()}


@app.get("/state")
def read_state():
    return state


@app.get("/events")
def events():
    def stream():
        state["streams"] += 1
        try:
            while True:
                yield "data: first\n\n"
                time.sleep(0.05)
        finally:
            state["streams"] -= 1

    return Response(stream(), mimetype="text/event-stream")


@app.get("/stuck")
def stuck():
    state["streams"] += 1
    time.sleep(600)


@app.get("/download")
def download():
    return Response(MEBIBYTE for _ in range(int(request.args["mebibytes"])))


@app.get("/whole")
def whole():
    return Response(MEBIBYTE * int(request.args["mebibytes"]))


@app.put("/upload")
def upload():
    digest = hashlib.sha256()
    state["streams"] += 1
    try:
        while chunk := request.stream.read(65536):
            digest.update(chunk)
    finally:
        state["streams"] -= 1
    state["uploads"].append(digest.hexdigest())
    return json.dumps(digest.hexdigest())


@app.post("/reply")
def reply():
    response = Response(headers=[tuple(pair) for pair in request.json])
    return response


@app.get("/echo/<path:_rest>")
def echo(_rest):
    headers = [[name.lower(), value] for name, value in request.headers]
    return {"target": request.full_path, "headers": headers}
