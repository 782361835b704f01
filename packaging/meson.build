docdir = get_option('datadir') / 'doc' / 'c2c'
install_subdir(meson.project_source_root() / 'docs', install_dir: docdir)
install_data('c2c.bash', rename: 'c2c', install_dir: get_option('datadir') / 'bash-completion' / 'completions')

template = configure_file(
  input: 'c2c.1.in',
  output: 'c2c.1.template',
  configuration: {
    'VERSION': meson.project_version(),
    'DOCDIR': get_option('prefix') / docdir,
    'SECTIONS': '@SECTIONS@',
  },
)
custom_target(
  output: 'c2c.1',
  command: [find_program('manual.py'), template, meson.is_cross_build() ? [] : c2c],
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)
