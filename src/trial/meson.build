sources += files(
  'change.c',
  'git.c',
  'runner.c',
  'workplace.c',
)
