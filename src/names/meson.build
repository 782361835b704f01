sources += files(
  'btf/prototypes.c',
  'dwarf/calls.c',
  'dwarf/dataflow.c',
  'dwarf/execute.c',
  'dwarf/locations.c',
  'dwarf/pointee.c',
  'dwarf/state.c',
  'dwarf/typed_access.c',
  'dwarf/value.c',
  'dwarf/variables.c',
  'hotspot/classes.c',
  'hotspot/instructions.c',
)
