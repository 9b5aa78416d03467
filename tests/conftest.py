from tests.support.fixtures import _launch, start, watch  # noqa: F401
