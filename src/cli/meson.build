cli_sources = files(
  'command.c',
  'input.c',
  'main.c',
)
