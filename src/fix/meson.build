sources += files(
  'advice.c',
  'separation.c',
  'splits.c',
)
