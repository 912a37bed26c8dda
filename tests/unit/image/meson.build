# tests/stacks/test_names.py drives this one.
executable('probe', 'probe.c', dependencies: [libsonde, cmocka])

unit_tests += {
  'demangle': files('test_demangle.c'),
  'image': files('test_image.c'),
  'jitdump': files('test_jitdump.c'),
  'lookup': files('test_lookup.c'),
}
