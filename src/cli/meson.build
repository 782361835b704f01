cli_sources = files(
  'command.c',
  'dump.c',
  'explain.c',
  'input.c',
  'main.c',
  'output.c',
  'record.c',
  'report.c',
  'run.c',
)
