sources += files(
  'census.c',
  'coverage.c',
  'evidence.c',
  'gather.c',
  'kernel_locks.c',
  'lines.c',
  'lost_addresses.c',
  'lost_loads.c',
  'sightings.c',
  'sites.c',
)
