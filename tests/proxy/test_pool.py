import asyncio
from types import SimpleNamespace

from hostlatch.wrap.proxy.batch import Batch
from hostlatch.wrap.proxy.pool import Pool

OK = b"HTTP/1.1 204 No Content\r\n\r\n"


def test_a_connection_that_was_held_back_for_a_slow_client_serves_the_next(scripted_tool):
    async def ask_after_a_pause():
        pool, events = Pool(scripted_tool(OK), Batch()), asyncio.Queue()
        caller = SimpleNamespace(tool_connected=events.put_nowait, tool_sent=events.put_nowait)
        await pool.connect(caller)
        connection = await events.get()
        connection.flow.pause_reading()
        pool.keep(connection)
        assert pool.take(caller) is connection
        connection.write(b"GET / HTTP/1.1\r\n\r\n")
        try:
            return await asyncio.wait_for(events.get(), 10)
        finally:
            connection.close()

    assert asyncio.run(ask_after_a_pause()) == OK
