sources += files(
  'bytes.c',
  'copied.c',
  'function.c',
  'program.c',
  'sweep.c',
)
