sources += files(
  'counters.c',
  'source.c',
)
