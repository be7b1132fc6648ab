name: Full notebooks on a GPU

# Never add a pull request trigger: a fork's code must not reach a runner of your own.
on:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: gpu-${{ github.ref }}

jobs:
  list:
    name: List the lessons
    # Until the repository variable GPU_RUNNER holds a runner's label, only a run by hand starts.
    if: ${{ !github.event.repository.fork && (vars.GPU_RUNNER != '' || github.event_name == 'workflow_dispatch') }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    outputs:
      lessons: ${{ steps.list.outputs.lessons }}
    steps:
      - name: Check that a GPU runner is named
        if: ${{ vars.GPU_RUNNER == '' }}
        run: |
          echo "::error::Set the repository variable GPU_RUNNER to the label of a GPU runner."
          exit 1
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: list
        run: |
          lessons=$(basename -s .ipynb notebooks/*.ipynb | jq -Rnc '[inputs]')
          echo "lessons=$lessons" >> "$GITHUB_OUTPUT"

  lesson:
    name: ${{ matrix.lesson }}
    needs: list
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        lesson: ${{ fromJSON(needs.list.outputs.lessons) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install
        run: |
          python -m venv .venv
          .venv/bin/pip install -c constraints.txt ".[lab]"
      - name: Run the lesson, or fail if there is no GPU
        run: .venv/bin/kit run "$LESSON" --device cuda --timeout 1800 --out runs/gpu
        env:
          LESSON: ${{ matrix.lesson }}
      - name: Write the job summary
        if: ${{ !cancelled() }}
        run: cat runs/gpu/summary.md >> "$GITHUB_STEP_SUMMARY" || echo "The lesson did not start; see the log." >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gpu-${{ matrix.lesson }}
          path: runs/gpu/
