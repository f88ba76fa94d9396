import json


def open_stream(socket, endpoint, stream_id="s", **args):
    frame = {"type": "open", "streamId": stream_id, "endpoint": endpoint, "payload": {"args": args}}
    socket.send(json.dumps(frame))


def next_frame(socket):
    return json.loads(socket.recv(30))


def items(socket):
    while (frame := next_frame(socket))["type"] == "item":
        yield frame["value"]
    assert frame["type"] == "end", frame
