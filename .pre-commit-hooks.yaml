- id: pullwright
  name: Pullwright (tests, linters and scans)
  description: Checks the staged files in a sandbox, and calls no model.
  entry: script/run hook pre-commit
  language: script
  stages: [pre-commit]
  pass_filenames: false
  always_run: true
  verbose: true
  minimum_pre_commit_version: 3.2.0

- id: pullwright-review
  name: Pullwright (review)
  description: Reviews the commits that a push adds, with a model.
  entry: script/run hook pre-push
  language: script
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  verbose: true
  minimum_pre_commit_version: 3.2.0
