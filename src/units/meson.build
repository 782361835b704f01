sources += files(
  'cpython.c',
  'declared.c',
  'dotnet.c',
  'heap.c',
  'hotspot/hotspot.c',
  'hotspot/pauses.c',
  'mutexes.c',
  'units.c',
)
