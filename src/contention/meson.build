sources += files(
  'contention.c',
  'coverage.c',
  'evidence.c',
  'groups.c',
  'lost_loads.c',
  'ordering.c',
  'overlap.c',
  'reuse.c',
  'sharing.c',
  'survey.c',
  'touches.c',
)
