sources += files(
  'accesses.c',
  'browser/browser.c',
  'browser/draw.c',
  'browser/findings.c',
  'browser/lines.c',
  'browser/page.c',
  'browser/screen.c',
  'browser/texts.c',
  'calls.c',
  'changes.c',
  'columns.c',
  'csv.c',
  'findings_csv.c',
  'findings_html.c',
  'findings_json.c',
  'findings_pprof.c',
  'findings_saved.c',
  'findings_schema.c',
  'findings_text.c',
  'layout.c',
  'location.c',
  'packets.c',
  'tables.c',
  'typeset.c',
)
libraries += dependency('jansson')
libraries += [dependency('libprotobuf-c'), dependency('zlib')]

sources += custom_target(
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)

# The page's style and script, as lists of bytes for an initialiser.
sources += generator(
  find_program('sh'),
  output: '@PLAINNAME@.inc',
  arguments: ['-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g" > "$1"', '@INPUT@', '@OUTPUT@'],
).process(
  'page/base.js',
  'page/charts.js',
  'page/details.js',
  'page/line.js',
  'page/main.js',
  'page/table.js',
  'page/style.css',
)
libraries += dependency('ncursesw')
