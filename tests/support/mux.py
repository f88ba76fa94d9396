import json


def open_stream(socket, endpoint, stream_id="s", **args):
    frame = {"type": "open", "streamId": stream_id, "endpoint": endpoint, "payload": {"args": args}}
    socket.send(json.dumps(frame))


def send_item(socket, stream_id="s", **value):
    socket.send(json.dumps({"type": "item", "streamId": stream_id, "value": value}))


def next_frame(socket):
    return json.loads(socket.recv(30))


def items(socket):
    while (frame := next_frame(socket))["type"] == "item":
        yield frame["value"]
    assert frame["type"] == "end", frame
