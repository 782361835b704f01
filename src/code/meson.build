sources += files(
  'bytes.c',
  'function.c',
)
