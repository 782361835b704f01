cli_sources = files(
  'command.c',
  'dump.c',
  'input.c',
  'main.c',
  'record.c',
  'report.c',
)
