import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.mux import items, next_frame, open_stream
from tests.support.processes import eventually, plateau

OPEN = '{"type": "open", "streamId": "s", "endpoint": "tool/count", "payload": {"args": {}}}'
CANCEL = '{"type": "cancel", "streamId": "s"}'


def open_generators(tool):
    return tool.call("tool/state")["open"]


def test_items_then_an_end_or_an_error_and_the_id_is_free_again(tool):
    with tool.socket(headers={"cookie": f"big={'x' * 20_000}; {tool.cookie}"}) as mux:
        open_stream(mux, "tool/count", to=3)
        assert list(items(mux)) == [0, 1, 2]
        for endpoint, args, code in [
            ("no/such", {}, "gateway/invocation-unavailable"),
            ("tool/greet", {}, "gateway/signature-invalid"),
            ("tool/count", {"z": 1}, "gateway/arguments-invalid"),
            ("tool/count", {"fail": True}, "gateway/internal"),
        ]:
            open_stream(mux, endpoint, **args)
            frame = next_frame(mux)
            assert (frame["type"], frame["streamId"], frame["error"]["code"]) == (
                "error",
                "s",
                code,
            )
            assert "internal detail" not in str(frame)


def test_cancelling_or_leaving_closes_the_generator_with_no_last_frame(tool):
    with tool.socket() as mux:
        open_stream(mux, "tool/count")
        open_stream(mux, "tool/count", "other")
        eventually(lambda: open_generators(tool) == 2)
        mux.send(CANCEL)
        mux.send(CANCEL)
        eventually(lambda: open_generators(tool) == 1)
        open_stream(mux, "tool/count", to=1)
        assert list(items(mux)) == [0]
    eventually(lambda: open_generators(tool) == 0)


def test_a_generator_that_never_waits_can_still_be_cancelled(tool):
    with tool.socket(max_queue=None) as mux:
        open_stream(mux, "tool/count", to=10**12)
        assert next_frame(mux)["value"] == 0
        mux.send(CANCEL)
        eventually(lambda: open_generators(tool) == 0)


@pytest.mark.slow
def test_a_slow_reader_holds_the_generator_back(tool):
    with tool.socket(max_queue=1, close_timeout=0) as mux:
        open_stream(mux, "tool/count", to=100_000, size=100_000)
        assert plateau(lambda: tool.call("tool/state")["yielded"]) < 500
        assert open_generators(tool) == 1


@pytest.mark.parametrize(
    ("frames", "code"),
    [
        ([b"binary"], 1003),
        (["{"], 1008),
        (['{"type": "open", "streamId": "s"}'], 1008),
        (['{"type": "cancel", "streamId": 1}'], 1008),
        ([OPEN, OPEN], 1008),
        ([OPEN, '{"type": "item", "streamId": "s", "value": 1}'], 1008),
        (["[" * 100_000], 1008),
        ([" " * (2**20 + 1)], 1009),
    ],
    ids=[
        "binary",
        "not JSON",
        "incomplete",
        "bad id",
        "duplicate",
        "item",
        "deep",
        "large",
    ],
)
def test_a_bad_frame_closes_the_socket(tool, frames, code):
    def exchange():
        for frame in frames:
            mux.send(frame)
        mux.recv(10)

    with tool.socket() as mux, pytest.raises(ConnectionClosed) as closed:
        exchange()
    assert closed.value.rcvd.code == code


def test_streams_on_one_socket_are_limited(tool):
    with tool.socket() as mux:
        for number in range(129):
            open_stream(mux, "tool/count", str(number))
        frame = next_frame(mux)
        assert (frame["streamId"], frame["error"]["code"]) == ("128", "gateway/too-many-streams")
        eventually(lambda: open_generators(tool) == 128)
