"""The clock of a server's requests, on stand-ins for the frameworks."""

import sys
from types import ModuleType, SimpleNamespace

import pytest

from leaklab.recording import records
from leaklab.watcher.core.patching import Patches
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.steps import ranks
from leaklab.watcher.steps.clocks import Clocks
from leaklab.watcher.steps.requests import RequestHooks


@pytest.fixture
def server(monkeypatch):
    class Flask:
        def __call__(self, handler):
            return handler()

    class SyncWorker:
        def handle_request(self, handler):
            return Flask()(handler)

    class Starlette:
        async def __call__(self, scope, receive, send):
            is_mounted = "app" in scope
            scope["app"] = self
            if not is_mounted:
                await Starlette()(scope, receive, send)

    for name, cls in {
        "flask.app": Flask,
        "gunicorn.workers.sync": SyncWorker,
        "starlette.applications": Starlette,
    }.items():
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
        setattr(sys.modules[name], cls.__name__, cls)
    recorder = Recorder(lambda _line: None)
    clocks = Clocks(recorder, lambda _clock: None)
    patches = Patches(recorder.guard)
    RequestHooks(recorder, clocks, SimpleNamespace(follows_requests=False, let_wait=lambda: None), patches)
    patches.apply()
    yield SimpleNamespace(worker=SyncWorker(), asgi=Starlette(), clocks=clocks)
    patches.remove()


def test_a_request_counts_once_through_all_layers_and_also_if_it_fails(server):
    assert server.worker.handle_request(lambda: "answer") == "answer"
    with pytest.raises(ZeroDivisionError):
        server.worker.handle_request(lambda: 1 / 0)

    assert [(clock.kind, clock.count) for clock in server.clocks.all()] == [("request", 2)]


def test_a_mounted_app_a_socket_and_start_up_are_no_further_requests(server):
    for kind in ("lifespan", "http", "websocket", "http"):
        with pytest.raises(StopIteration):
            server.asgi({"type": kind}, None, None).send(None)

    assert server.clocks.leader.count == 2


@pytest.mark.parametrize(
    ("kind", "rank", "ticks", "estimated", "requests_lead"),
    [
        ("function", ranks.CALL, 1, None, False),
        ("loop", ranks.LOOP, 50, False, False),
        ("loop", ranks.LOOP, 1, False, True),  # It sends the requests.
        ("loop", ranks.LOOP, 50, True, True),  # It keeps the program alive.
    ],
)
def test_a_server_beside_the_main_threads_work_makes_no_steps(
    server, monkeypatch, kind, rank, ticks, estimated, requests_lead
):
    monkeypatch.setattr("leaklab.watcher.steps.requests.get_ident", lambda: -1)
    work = server.clocks.register("work", records.Clock(0, kind, "work", rank=rank, estimated=estimated))
    for _ in range(10):
        server.worker.handle_request(list)
        work.tick(ticks)
        server.clocks.attend(work)

    assert (server.clocks.leader.kind == "request") == requests_lead
