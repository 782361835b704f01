# Each folder adds its files to `sources` and the libraries that it needs to `libraries`.
# A folder includes only from those above it in this list.
sources = []
libraries = [dependency('threads'), cc.find_library('m')]
subdir('base')
subdir('perfdata')
subdir('target')
subdir('isa')
subdir('symbols')
subdir('syntax')
subdir('code')
subdir('decode')
subdir('names')
subdir('units')
subdir('report')
subdir('evidence')
subdir('contention')
subdir('findings')
subdir('fix')
subdir('diagnose')
subdir('compare')
subdir('view')
subdir('record')
subdir('trial')

includes = include_directories('.')
core = declare_dependency(
  link_with: static_library('c2c-core', sources, include_directories: includes, dependencies: libraries),
  include_directories: includes,
  dependencies: libraries,
)

subdir('cli')
subdir('preload')
