sources += files(
  'aarch64.c',
  'aarch64_arithmetic.c',
  'aarch64_memory.c',
  'isa.c',
  'x86_64.c',
)
# Zydis ships no pkg-config file.
libraries += cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h')
