sources += files(
  'accesses.c',
  'calls.c',
  'columns.c',
  'csv.c',
  'findings_json.c',
  'findings_schema.c',
  'findings_text.c',
  'layout.c',
  'location.c',
  'packets.c',
  'tables.c',
)
libraries += dependency('jansson')
