sources += files(
  'binary.c',
  'debug_info.c',
  'debuginfod.c',
  'demangle.c',
  'elf_file.c',
  'host.c',
  'locate.c',
  'source_text.c',
  'symbols.c',
  'symtab.c',
  'symtab_elf.c',
  'symtab_text.c',
  'unwind.c',
)
libraries += [
  dependency('libdw'),
  dependency('libelf'),
  dependency('zlib'),
  dependency('dl'),
  cc.find_library('iberty'),
]
