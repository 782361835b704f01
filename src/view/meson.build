sources += files(
  'accesses.c',
  'csv.c',
  'packets.c',
)
