sources += files(
  'advice.c',
  'edits.c',
  'phrases.c',
  'separation.c',
  'splits.c',
)
