unit_tests += {'settings': files('settings.c')}
