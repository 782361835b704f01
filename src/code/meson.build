sources += files(
  'bytes.c',
  'function.c',
  'program.c',
  'sweep.c',
)
