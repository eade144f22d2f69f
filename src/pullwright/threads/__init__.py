"""One conversation for each issue or pull request: who may summon us, answers, fixes and their delivery."""
