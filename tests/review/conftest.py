import pytest

from support.model_server import claim


@pytest.fixture
def numbers(repo):
    """A change of thirty lines, and a function that makes a claim about one of them."""
    repo.commit({"keep": ""})
    repo.commit({"a.py": "".join(f"value_{n} = {n}\n" for n in range(30))})
    return lambda n, **more: claim(path="a.py", line=n + 1, quote=f"value_{n} = {n}", title=f"Number {n}", **more)
