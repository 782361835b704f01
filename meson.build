project(
  'c2c', 'c',
  version: '0.1.0',
  license: 'GPL-2.0-only',
  meson_version: '>=1.0',
  default_options: ['c_std=c17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DC2C_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wvla', '-Wno-format-nonliteral',
    '-Wno-unused-parameter', '-Wno-missing-field-initializers', '-Wno-unused-value',
  ),
  language: 'c',
)

subdir('src')
c2c = executable('c2c', cli_sources, dependencies: core, install: true)

subdir('tests')
