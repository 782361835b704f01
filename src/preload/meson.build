# The library that --heap preloads. It runs inside other programs, so it links nothing of c2c's.
preload_sources = files(
  'frame_rule.c',
  'interpose.c',
  'log.c',
  'log_file.c',
  'next.c',
  'objects.c',
  'unwind.c',
)
