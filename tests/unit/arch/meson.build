unit_tests += { 'frame_cfi': files('binary.c', 'test_frame_cfi.c') }
