sources += files(
  'alloc.c',
  'arena.c',
  'bitset.c',
  'error.c',
  'file.c',
  'notes.c',
  'parallel.c',
  'pattern.c',
  'spans.c',
  'table.c',
  'text.c',
  'unpack.c',
)
libraries += dependency('libarchive')
