sources += files(
  'width.c',
)
