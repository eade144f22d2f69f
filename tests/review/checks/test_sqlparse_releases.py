import shutil

import pytest

from support.releases import sqlparse_downgrade

pytestmark = pytest.mark.usefixtures("sandbox")


def test_sqlparse_regression_is_reproduced_and_traced_to_its_hunks(repo, review, project_python):
    sqlparse_downgrade(repo, "0.5.2", "0.5.1")
    shutil.copytree(project_python, repo.path / ".venv", symlinks=True)

    finding = review("HEAD").finding

    assert (finding["path"], finding["line"], finding["evidence"]) == ("sqlparse/filters/others.py", 36, "reproduced")
    assert "test_strip_comments_preserves_hint" in finding["title"]
    assert "Reversing 2 hunks together" in finding["body"]


def test_sqlparse_change_that_breaks_no_test_gives_no_finding(repo, review):
    sqlparse_downgrade(repo, "0.5.3", "0.5.2")

    ran = review("HEAD")

    assert (ran.code, ran.findings, ran.json["tests"]["ran"] > 400) == (0, [], True)
