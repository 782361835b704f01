# libFuzzer targets. scripts/fuzz builds them with clang and the sanitizers, and runs them.
foreach name : [
  'container',
  'perf_map',
  'records',
  'spe',
]
  executable('fuzz_' + name, 'fuzz_' + name + '.c', dependencies: core, link_args: '-fsanitize=fuzzer')
endforeach
