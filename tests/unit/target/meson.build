unit_tests += {'warmer': files('warmer.c')}
