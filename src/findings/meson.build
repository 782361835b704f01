sources += files(
  'blindness.c',
  'describe.c',
  'findings.c',
  'frames.c',
  'hot_code.c',
  'json.c',
  'location.c',
  'lost_loads.c',
  'members.c',
  'naming.c',
  'saved.c',
  'schema.c',
  'variable.c',
)
libraries += dependency('jansson')
