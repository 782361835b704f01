sources += files(
  'call_graph.c',
  'counters.c',
  'report.c',
  'report_scan.c',
  'source.c',
)
