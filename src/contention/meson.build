sources += files(
  'contention.c',
  'groups.c',
  'ordering.c',
  'overlap.c',
  'reuse.c',
  'sharing.c',
  'survey.c',
  'touches.c',
)
