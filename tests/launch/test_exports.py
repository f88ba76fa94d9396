import subprocess
import sys

import hostlatch


def modules_after(code):
    script = f"{code}; import sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_package_and_the_command_load_no_server_until_it_is_used():
    assert modules_after("import hostlatch.cli").isdisjoint({"asyncio", "msgspec", "uvicorn"})


def test_the_public_names_need_neither_aiohttp_nor_tornado():
    assert modules_after("from hostlatch import *").isdisjoint({"aiohttp", "tornado"})


def test_every_adapter_is_an_attribute():
    for name in ("aiohttp", "asgi", "tornado", "wsgi"):
        assert getattr(hostlatch, name).protect.__module__.startswith(f"hostlatch.{name}")
