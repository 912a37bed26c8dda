unit_tests += { 'expression': files('test_expression.c') }
unit_tests += { 'return_addresses': files('test_return_addresses.c') }
executable('beside_libdw', 'beside_libdw.c', dependencies: kept_samples)
