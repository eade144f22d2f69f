"""Running pullwright as a user does."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

PULLWRIGHT = str(Path(sys.executable).with_name("pullwright"))


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def findings(self):
        return self.json["findings"]

    @property
    def finding(self):
        assert len(self.findings) == 1, self.out
        return self.findings[0]

    @property
    def files(self):
        return {file["path"]: file for file in self.json["files"]}

    @property
    def reasons(self):
        return " ".join(self.json["reasons"])

    @property
    def notes(self):
        return " ".join(self.json["notes"])
