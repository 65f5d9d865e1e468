from contextlib import ExitStack

import pytest

from dualjudge.llm.hosted import SERVICES
from tests.support.fence import Fence
from tests.support.services import KEY, SERVERS


@pytest.fixture(scope="session")
def shared_fence():
    return Fence()


@pytest.fixture(autouse=True)
def fence(shared_fence):
    """Each test may reach its own servers, and fails if anything tried to reach further."""
    shared_fence.ports, shared_fence.blocked = [], []
    yield shared_fence
    shared_fence.ports = None
    assert shared_fence.blocked == []


@pytest.fixture
def serve(fence, monkeypatch):
    """Starts a service's server, and puts its key in the usual variable.

    `judge(**settings)` of what it returns is a provider that calls it.
    """
    with ExitStack() as servers:

        def serve(kind):
            server = servers.enter_context(SERVERS[kind]())
            fence.ports.append(server.server_port)
            if server.key_variable:
                monkeypatch.setenv(server.key_variable, KEY)
            model = getattr(SERVICES[kind], "model", "org/model")
            model = "mistral/magistral-medium-latest" if kind == "litellm" else model
            server.kind, server.model = kind, model
            server.judge = lambda **settings: SERVICES[kind](
                **{"model": model, "base_url": server.url, **settings}
            )
            return server

        yield serve


@pytest.fixture(params=SERVICES)
def service(request, serve):
    """Each service's server in turn."""
    return serve(request.param)
