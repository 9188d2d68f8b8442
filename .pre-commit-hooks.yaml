- id: decisis-check
  name: decisions that govern these files
  description: Show the recorded decisions that govern the staged files. Pass --fail to stop the commit.
  entry: decisis check
  language: python
  require_serial: true
  verbose: true
