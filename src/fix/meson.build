sources += files(
  'advice.c',
  'edits.c',
  'java.c',
  'locks.c',
  'managed.c',
  'phrases.c',
  'remedy.c',
  'separation.c',
  'splits.c',
)
