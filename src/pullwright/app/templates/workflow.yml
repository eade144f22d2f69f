name: Pullwright
on:
  pull_request: {types: [opened, ready_for_review, labeled, synchronize, edited]}
  issue_comment: {types: [created]}
  merge_group:
permissions: {}
jobs:
  review:
    if: >-
      github.event.action == 'labeled' && github.event.label.name == 'pullwright:review' ||
      github.event.issue.pull_request && (startsWith(github.event.comment.body, '/pullwright ') || contains(github.event.comment.body, '@pullwright ')) ||
      github.event.changes.base || github.event.action != 'labeled' && github.event.action != 'edited' && github.event_name != 'issue_comment'
    runs-on: ubuntu-latest
    permissions: {contents: read, issues: read, pull-requests: write, checks: write}
    concurrency: # A newer review cancels a running one. A push cancels only a push's, and a stray comment nothing.
      group: pullwright-${{ github.event.number || github.event.issue.number || github.sha }}-${{ (github.event.pull_request && github.event.pull_request.head.repo.full_name != github.repository || github.event.comment && !(startsWith(github.event.comment.body, '/pullwright review') && contains('OWNER MEMBER COLLABORATOR', github.event.comment.author_association))) && github.run_id || github.event.action == 'synchronize' || github.event.action == 'edited' }}
      cancel-in-progress: true
    steps:
      - uses: ACTION # zizmor: ignore[unpinned-uses]
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }} # zizmor: ignore[secrets-outside-env]
