from contextlib import closing

import pytest

from support import demo
from support.servers import Deployment


@pytest.fixture
def site(github, model, tmp_path):
    """A server for the stand-in's App, which the test starts."""
    with closing(Deployment(github, tmp_path / "home")) as deployment:
        yield deployment


@pytest.fixture
def without_auto_issues(site):
    """The server answers an issue only when it is asked to."""
    site.configure(auto_issues=False)


@pytest.fixture
def stocked_shop(github, repo):
    """The demo's repository, with no tests run."""
    demo.stock_shop(github, repo, "tests: {enabled: false}")
