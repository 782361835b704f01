sources += files(
  'c_expressions.c',
  'c_index.c',
  'c_names.c',
  'c_parser.c',
  'c_specifiers.c',
  'tokens.c',
)
