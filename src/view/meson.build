sources += files(
  'accesses.c',
  'calls.c',
  'columns.c',
  'csv.c',
  'findings_text.c',
  'layout.c',
  'packets.c',
  'tables.c',
)
