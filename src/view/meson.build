sources += files(
  'accesses.c',
  'calls.c',
  'columns.c',
  'csv.c',
  'packets.c',
  'layout.c',
  'tables.c',
)
