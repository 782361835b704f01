sources += files(
  'filter.c',
  'pmu.c',
  'samples.c',
  'trace.c',
  'width.c',
)
