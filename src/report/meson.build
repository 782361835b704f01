sources += files(
  'call_graph.c',
  'counters.c',
  'functions.c',
  'listing.c',
  'report.c',
  'scan.c',
)
