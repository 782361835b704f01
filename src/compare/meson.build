sources += files(
  'claims.c',
  'code_map.c',
  'diff.c',
  'fewer_runs.c',
  'gain.c',
  'gate.c',
  'matching.c',
  'merge.c',
  'same_work.c',
  'timing.c',
  'trial.c',
)
