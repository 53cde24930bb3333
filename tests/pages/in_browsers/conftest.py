import pytest

from tests.support.browsers import chromium, firefox


@pytest.fixture(scope="package", params=[chromium, firefox])
def new_tab(request):
    with request.param() as opener:
        yield opener


@pytest.fixture(scope="package")
def shared_tab(new_tab):
    return new_tab()


@pytest.fixture
def tab(shared_tab):
    """An error in a page's script fails the test."""
    shared_tab.errors.clear()
    shared_tab.resize(1280, 720)
    yield shared_tab
    shared_tab.follow("about:blank")
    assert not shared_tab.errors
