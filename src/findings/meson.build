sources += files(
  'blindness.c',
  'describe.c',
  'findings.c',
  'frames.c',
  'heading.c',
  'hot_code.c',
  'java.c',
  'json.c',
  'location.c',
  'managed.c',
  'members.c',
  'memory_ref.c',
  'naming.c',
  'saved.c',
  'schema.c',
  'totals.c',
)
libraries += dependency('jansson')
