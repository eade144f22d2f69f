name: Pullwright fixes
on:
  issue_comment: {types: [created]}
permissions: {}
jobs:
  turn: # No concurrency group: a second command must not replace one that waits.
    if: >-
      startsWith(github.event.comment.body, '/pullwright ask') ||
      startsWith(github.event.comment.body, '/pullwright fix') ||
      startsWith(github.event.comment.body, '/pullwright approve') ||
      contains(github.event.comment.body, '@pullwright ')
    runs-on: ubuntu-latest
    permissions: {contents: write, issues: write, pull-requests: write}
    steps:
      - uses: ACTION # zizmor: ignore[unpinned-uses]
        with:
          commands: fix
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }} # zizmor: ignore[secrets-outside-env]
