name: CI
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  checks:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.10", targets: test-lowest }
          - { python: "3.11", targets: lint demo }
          - { python: "3.12", targets: test-integrations }
          - { python: "3.13", targets: test test-package }
          - { python: "3.14", targets: coverage }
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: make ${{ matrix.targets }}

  # These two are the recipe of docs/ci.md.
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        shard: [support or history, not (support or history)]
    env:
      SHARD: ${{ matrix.shard }}
      INDEX: ${{ strategy.job-index }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install ".[all]" pytest-asyncio
      - run: pytest examples -k "$SHARD" --prefix-probe --prefix-report "reports/$INDEX.json"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: prefix-${{ strategy.job-index }}
          path: reports
  gate:
    needs: test
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    env:
      BASE: ${{ github.base_ref && format('origin/{0}', github.base_ref) || github.event.merge_group.base_sha || github.event.before }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install .
      - uses: actions/download-artifact@v7
        with:
          pattern: prefix-*
          merge-multiple: true
          path: reports
      - run: prefix-snapshot gate --base "$BASE" reports/*.json
