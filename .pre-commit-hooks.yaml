- id: olsaudit
  name: olsaudit
  description: Audit the repository's regressions. Unchanged specs come from the cache.
  entry: olsaudit check --format json
  language: python
  # A spec's result also depends on data and settings, so the cache decides what to run.
  pass_filenames: false
  always_run: true
