cli_sources = files(
  'command.c',
  'diff.c',
  'dump.c',
  'explain.c',
  'input.c',
  'limit.c',
  'load.c',
  'main.c',
  'output.c',
  'record.c',
  'report.c',
  'run.c',
)
