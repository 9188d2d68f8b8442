- id: decisis-check
  name: decisions that govern these files
  description: Show the recorded decisions that govern the staged files. Pass --fail to stop the commit.
  # pre-commit passes no deleted file, nor a renamed one's old name, and skips a commit that only deletes.
  entry: decisis check --staged-removals
  always_run: true
  args: [--] # a file's name may start with a dash
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
  language: python
  require_serial: true
  verbose: true
