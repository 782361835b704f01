sources += files(
  'declared.c',
  'heap.c',
  'hotspot.c',
  'units.c',
)
