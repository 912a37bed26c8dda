# tests/test_names.py drives this one.
executable('probe', 'probe.c', dependencies: [libsonde, cmocka])
