sources += files(
  'heap.c',
  'images.c',
  'replay.c',
  'resolver.c',
  'space.c',
  'target.c',
)
