"""Real changes, made from published source releases."""

import shutil
import subprocess

from support.tools import installed


def sqlparse_downgrade(repo, release, older):
    """Commit one release, then the older one's package over it."""

    def unpack(version, *members):
        archive = installed(f"sqlparse/sqlparse-{version}.tar.gz")
        subprocess.run(
            ["tar", "xzf", archive, "--strip-components=1", "--no-same-owner", *members], cwd=repo.path, check=True
        )

    unpack(release)
    repo.commit()
    shutil.rmtree(repo.path / "sqlparse")
    unpack(older, f"sqlparse-{older}/sqlparse")
    # The archives give every file the same date, so git would take one of the same size as unchanged.
    repo.git("rm", "-rq", "--cached", "sqlparse")
    repo.commit()
