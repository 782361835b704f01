sources += files(
  'accesses.c',
  'calls.c',
  'columns.c',
  'csv.c',
  'layout.c',
  'packets.c',
  'tables.c',
)
