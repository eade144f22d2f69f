"""The vault that holds the server's secrets."""

from contextlib import closing

from pullwright.server.accounts.vault import Vault
from pullwright.store.database import Database
from pullwright.store.options import OptionStore


def test_the_vaults_key_is_not_in_the_database(tmp_path):
    with closing(Database(tmp_path / "test.db")) as database:
        Vault(OptionStore(database), {}, tmp_path).put("app", "the key")

        assert Vault(OptionStore(database), {}, tmp_path).get("app") == "the key"
        assert Vault(OptionStore(database), {"PULLWRIGHT_SECRET": "another"}, tmp_path).get("app") is None
        assert (tmp_path / "secret").stat().st_mode & 0o777 == 0o600
