# Unit tests: one cmocka program a module, named after it. Whole commands are tested by pytest.
cmocka = dependency('cmocka', required: get_option('tests'), disabler: true)

foreach path : [
  'base/test_pattern.c',
  'base/test_table.c',
  'base/test_text.c',
  'compare/test_same_work.c',
  'contention/test_judge.c',
  'compare/test_trial.c',
  'decode/test_lock_functions.c',
  'decode/test_source.c',
  'decode/test_spe.c',
  'record/test_draw.c',
  'record/test_gears.c',
  'record/test_jitdump.c',
  'record/test_quota.c',
  'record/test_reach.c',
  'record/test_redact.c',
  'record/test_stills.c',
  'symbols/test_source_text.c',
  'view/test_history.c',
]
  name = path.underscorify()
  test(name, executable(name, path, dependencies: [core, cmocka], build_by_default: false))
endforeach

# Programs that the tests of isa/, of --gain and of the timer sampler run.
if cmocka.found()
  foreach name : ['check_steps', 'gain_of', 'list_instructions']
    executable(name, 'support/' + name + '.c', dependencies: core)
  endforeach
  if host_machine.cpu_family() == 'x86_64'
    executable('lockstep', 'support/lockstep.c', dependencies: cc.find_library('Zydis'))
  endif
endif
# What the tests and benchmarks of names ask symbols/ through.
executable('describe', 'support/describe.c', dependencies: core, build_by_default: get_option('tests').enabled())

subdir('fuzz')

# For tests/preload/test_heap.py.
executable('find_blocks', 'support/find_blocks.c', dependencies: core, build_by_default: get_option('tests').enabled())

# For scripts/boot.
executable('kernel_fields', 'support/kernel_fields.c', dependencies: core, build_by_default: false)
