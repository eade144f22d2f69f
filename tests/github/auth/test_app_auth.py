"""Acting as a GitHub App."""

from contextlib import closing

import pytest

from pullwright.domain.errors import ConfigError, Forbidden, ForgeError
from pullwright.git.mirror import Mirror, Remote
from pullwright.github.auth.app import App, load_key
from pullwright.github.client import Client
from pullwright.github.hosts import GitHubHost
from support.emulator import emulator
from support.github import GitHub
from support.github.apps import APP_ID, app_key, app_pem
from support.scenes import Clock


@pytest.mark.parametrize(
    "written",
    [
        lambda pem: pem.replace("\n", "\\n"),
        lambda pem: f'"{pem}"',
        lambda pem: "\ufeff" + pem.replace("\n", "\r\n"),
        lambda pem: "'" + pem.replace("\n", " ") + "'",
    ],
)
def test_a_key_loads_however_it_was_pasted(written):
    assert load_key(written(app_pem()), "KEY").private_numbers() == app_key().private_numbers()


def test_a_broken_key_names_the_setting_and_shows_none_of_it():
    lines = app_pem().splitlines()
    for broken in ("\n".join(lines[:9] + lines[10:]), "".join(lines[1:-1]), ""):
        with pytest.raises(ConfigError, match=r"^KEY is not an RSA private key") as caught:
            load_key(broken, "KEY")
        assert not any(line[:12] in str(caught.value) for line in lines[1:-1])


def test_tokens_are_narrowed_and_renewed_for_the_api_and_for_git(tmp_path, repo):
    with (
        GitHub(tmp_path / "github", repo, Clock()) as github,
        closing(Client(GitHubHost(github.url, github.api_url), str)) as root,
    ):
        github.is_private = True
        github.push_main(repo.commit())
        github.add_repository("octo/other")
        app = App(root, APP_ID, app_key(), github.clock)
        client = root.with_token(lambda: app.token("octo/shop"), lambda: app.forget_token("octo/shop"))
        mirror = Mirror(tmp_path / "mirror.git", Remote(f"{github.url}/octo/shop.git", client.token))
        assert app.repositories() == (["octo/shop", "octo/other"], None)
        github.faults = dict.fromkeys((len(github.requests) + 1, len(github.requests) + 2), "expired token")
        names, trouble = app.repositories()
        assert len(names) == 2 and "Installation 1" in trouble.cause
        with pytest.raises(Forbidden):
            client.get("/repos/octo/other")

        github.clock.advance(61 * 60)
        assert mirror.tip("main") == github.main
        github.tokens.clear()  # As when the App's tokens are revoked.
        assert client.get("/repos/octo/shop")["default_branch"] == "main"
        with pytest.raises(ForgeError, match="refused the App's credentials"):
            App(root, "7", app_key(), github.clock).slug  # noqa: B018


def test_a_token_reaches_only_its_repository_on_another_authors_emulator(tmp_path):
    """It cannot list an installation's repositories."""
    installation = {"installation_id": 100, "account": "octo", "repository_selection": "all"}
    permissions = {"contents": "write", "issues": "write", "metadata": "read"}
    app = {
        "app_id": int(APP_ID),
        "slug": "helper",
        "name": "Helper",
        "private_key": app_pem(),
        "permissions": permissions,
    }
    repos = [{"owner": "octo", "name": name, "private": True} for name in ("shop", "other")]
    seed = {"users": [{"login": "octo"}], "repos": repos, "apps": [app | {"installations": [installation]}]}
    with emulator(tmp_path, seed) as url, closing(Client(GitHubHost(url, url), str)) as root:
        ours = App(root, APP_ID, app_key())
        client = root.with_token(lambda: ours.token("octo/shop"))
        issue = client.write("POST", "/repos/octo/shop/issues", {"title": "By the App"})

        assert (ours.slug, issue["user"]["login"]) == ("helper", "helper[bot]")
        with pytest.raises(Forbidden):
            client.write("POST", "/repos/octo/other/issues", {"title": "Out of reach"})
