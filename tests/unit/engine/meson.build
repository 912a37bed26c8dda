# tests/test_lbr.py drives this one.
executable('lbr_ring', 'lbr_ring.c', dependencies: [libsonde, cmocka])
