# libFuzzer targets. scripts/fuzz builds them with clang and the sanitizers, and runs them.
foreach name : [
  'aarch64',
  'code_log',
  'container',
  'heap_log',
  'perf_map',
  'process',
  'python',
  'records',
  'saved',
  'spe',
]
  target = 'fuzz_' + name
  if get_option('fuzzers')
    executable(target, target + '.c', dependencies: core, link_args: '-fsanitize=fuzzer')
  else
    # Only so that the linter finds its flags.
    static_library(target, target + '.c', dependencies: core, build_by_default: false)
  endif
endforeach
