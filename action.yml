name: Decisis
description: Check a pull request against the decisions in its repository. It needs no server and no secret.

inputs:
  fail-on:
    description: The kinds of finding that fail the step, with spaces between them.
    default: rule
  base:
    description: The branch or commit to compare with.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - id: source
      shell: bash
      run: |
        digest=$(cd "$GITHUB_ACTION_PATH" && find . -type f -not -path './.git/*' -print0 | sort -z | xargs -0 sha256sum | sha256sum)
        echo "digest=${digest%% *}" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/decisis
        key: decisis-${{ runner.os }}-${{ runner.arch }}-${{ steps.python.outputs.python-version }}-${{ steps.source.outputs.digest }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/decisis"
        "$RUNNER_TEMP/decisis/bin/pip" install --quiet --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - shell: bash
      env:
        BASE: ${{ inputs.base }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: |
        if [[ $(git rev-parse --is-shallow-repository) == true ]]; then
          git fetch --quiet --no-tags --filter=blob:none --unshallow origin "$GITHUB_SHA" "$BASE"
        fi
        flags=()
        for kind in $FAIL_ON; do flags+=(--fail-on "$kind"); done
        "$RUNNER_TEMP/decisis/bin/decisis" check --diff "$BASE" --format github "${flags[@]}"
