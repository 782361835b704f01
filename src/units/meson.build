sources += files(
  'declared.c',
  'heap.c',
  'hotspot/hotspot.c',
  'hotspot/pauses.c',
  'mutexes.c',
  'units.c',
)
