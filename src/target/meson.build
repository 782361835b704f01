sources += files(
  'images.c',
  'replay.c',
  'resolver.c',
  'space.c',
  'target.c',
)
