sources += files(
  'bytes.c',
  'copied.c',
  'function.c',
  'loops.c',
  'program.c',
  'sweep.c',
)
