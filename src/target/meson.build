sources += files(
  'heap.c',
  'history.c',
  'images.c',
  'jit.c',
  'kernel_copy.c',
  'leftovers.c',
  'lineage.c',
  'replay.c',
  'resolver.c',
  'side_file.c',
  'space.c',
  'target.c',
)
