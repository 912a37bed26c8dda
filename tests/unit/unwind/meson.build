unit_tests += { 'expression': files('expression.c') }
unit_tests += { 'return_addresses': files('return_addresses.c') }
executable('beside_libdw', 'beside_libdw.c', dependencies: kept_samples)
