sources += files(
  'diff.c',
  'gate.c',
  'matching.c',
  'merge.c',
)
