unit_tests += { 'expression': files('test_expression.c') }
executable('beside_libdw', 'beside_libdw.c', dependencies: kept_samples)
