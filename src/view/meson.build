sources += files(
  'browser/accesses.c',
  'browser/browser.c',
  'browser/draw.c',
  'browser/findings.c',
  'browser/lines.c',
  'browser/page.c',
  'browser/screen.c',
  'browser/texts.c',
  'csv.c',
  'dump/accesses.c',
  'dump/packets.c',
  'findings/account.c',
  'findings/changes.c',
  'findings/checkout.c',
  'findings/csv.c',
  'findings/folded.c',
  'findings/gain.c',
  'findings/html.c',
  'findings/patch.c',
  'findings/pprof.c',
  'findings/prometheus.c',
  'findings/sarif.c',
  'findings/stacks.c',
  'findings/text.c',
  'findings/trials.c',
  'findings/waiting.c',
  'findings/words.c',
  'report/calls.c',
  'report/columns.c',
  'report/functions.c',
  'report/layout.c',
  'report/tables.c',
  'top/history.c',
  'top/monitor.c',
  'top/pages.c',
  'typeset.c',
)
libraries += [dependency('libprotobuf-c'), dependency('libdeflate')]

sources += custom_target(
  input: 'findings/pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@/findings', '--c_out=@OUTDIR@', '@INPUT@'],
)

# The page's style and script, as lists of bytes for an initialiser.
sources += generator(
  find_program('sh'),
  output: '@PLAINNAME@.inc',
  arguments: ['-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g" > "$1"', '@INPUT@', '@OUTPUT@'],
).process(
  'findings/page/base.js',
  'findings/page/charts.js',
  'findings/page/details.js',
  'findings/page/fields.js',
  'findings/page/line.js',
  'findings/page/list.js',
  'findings/page/main.js',
  'findings/page/source.js',
  'findings/page/table.js',
  'findings/page/style.css',
)
libraries += dependency('ncursesw')
