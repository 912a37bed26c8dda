unit_tests += {'address_space': files('address_space.c')}
