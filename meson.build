project(
  'c2c', 'c',
  version: '0.3.0',
  license: 'GPL-2.0-only',
  meson_version: '>=1.0',
  default_options: ['c_std=c17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
preload_directory = get_option('libdir') / 'c2c'
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DC2C_VERSION="@0@"'.format(meson.project_version()),
  '-DC2C_PRELOAD_DIRECTORY="@0@"'.format(preload_directory),
  '-DC2C_PRELOAD_PATH="@0@"'.format(get_option('prefix') / preload_directory),
  cc.get_supported_arguments(
    '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wvla', '-Wno-format-nonliteral',
    '-Wno-unused-parameter', '-Wno-missing-field-initializers', '-Wno-unused-value',
  ),
  language: 'c',
)

subdir('src')
c2c = executable('c2c', cli_sources, dependencies: core, install: true)
# For scripts/bundle. The shared libarchive would bring libxml2, ICU and libstdc++, which c2c never calls.
executable(
  'c2c-program',
  objects: c2c.extract_all_objects(recursive: false),
  dependencies: [cc.find_library('archive', static: true, required: false, disabler: true), core],
  link_args: ['-lacl', '-lbz2', '-llzma', '-lz', '-lzstd'],
  build_by_default: false,
)
shared_module(
  'c2c-heap', preload_sources,
  include_directories: includes,
  dependencies: dependency('threads'),
  c_args: ['-fno-builtin', '-fasynchronous-unwind-tables', '-fno-sanitize=all'],
  # Before glibc 2.34 dlclose is in libdl, which must be loaded if the library is to see a plugin's calls.
  link_args: ['-Wl,-z,now,-z,separate-code,--push-state,--no-as-needed,-ldl,--pop-state', '-fno-sanitize=all'],
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none', 'b_coverage=false'],
  install: true,
  install_dir: preload_directory,
)

subdir('packaging')
subdir('tests')
