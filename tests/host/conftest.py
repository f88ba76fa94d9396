import pytest

from tests.support.contract import TRUSTED_HOST


@pytest.fixture
def tool(launch):
    return launch("serve", "tool:host", "--trusted-host", TRUSTED_HOST)
