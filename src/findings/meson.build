sources += files(
  'describe.c',
  'findings.c',
  'frames.c',
  'json.c',
  'location.c',
  'members.c',
  'naming.c',
  'saved.c',
  'schema.c',
  'variable.c',
)
libraries += dependency('jansson')
