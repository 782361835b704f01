sources += files(
  'burst_record.c',
  'charged_time.c',
  'decompress.c',
  'event.c',
  'feature_sections.c',
  'features.c',
  'header.c',
  'index.c',
  'inner_log.c',
  'kept_address.c',
  'open.c',
  'recording.c',
  'runs.c',
  'sleep_poll.c',
  'spool.c',
  'writer.c',
)
libraries += dependency('libzstd')
