sources += files(
  'heap.c',
  'images.c',
  'leftovers.c',
  'replay.c',
  'resolver.c',
  'space.c',
  'side_file.c',
  'target.c',
)
