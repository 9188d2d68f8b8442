- id: decisis-check
  name: decisions that bear on this commit
  description: Show the decisions that bear on what is staged. Pass --fail-on rule to stop a commit that breaks one.
  # pre-commit passes no deleted file and no file's lines, and skips a commit that only deletes.
  entry: decisis check --staged
  always_run: true
  args: [--] # a file's name may start with a dash
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
  language: python
  require_serial: true
  verbose: true
