name: CI
on:
  push: {branches: [main]}
  pull_request:
permissions: {}
concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true
jobs:
  check:
    name: Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions: {contents: read}
    strategy:
      fail-fast: false
      matrix: {python: ["3.11", "3.13"]}
    steps:
      - uses: actions/checkout@v5 # zizmor: ignore[unpinned-uses]
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6 # zizmor: ignore[unpinned-uses]
        with: {python-version: "${{ matrix.python }}"}
      - uses: mamba-org/setup-micromamba@v2 # zizmor: ignore[unpinned-uses]
        with: {init-shell: none}
      - name: Let the sandbox make user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
