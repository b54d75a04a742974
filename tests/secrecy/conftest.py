import pytest

from tests.secrecy.install import Install
from tests.secrecy.parrot import Parrot


@pytest.fixture(scope="module")
def install(new_server, embedder):
    """`embedder` fetches the model that the server loads."""
    model = Parrot()
    planted = Install(new_server(**model.environment).start(), model)
    yield planted
    planted.close()
    model.close()
    assert not model.faults
