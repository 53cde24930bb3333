import pytest

from tests.support import browsers
from tests.support.site import visit


@pytest.fixture(scope="module")
def new_tab(request):
    """In Chromium. For both: `parametrize("new_tab", ["chromium", "firefox"], indirect=True)`."""
    with getattr(browsers, getattr(request, "param", "chromium"))() as opener:
        yield opener


@pytest.fixture
def tab(new_tab):
    with visit(new_tab) as tab:
        yield tab
