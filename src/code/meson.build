sources += files(
  'function.c',
)
