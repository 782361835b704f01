cli_sources = files(
  'command.c',
  'main.c',
)
