sources += files(
  'accesses.c',
  'csv.c',
)
