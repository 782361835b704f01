sources += files(
  'tokens.c',
)
