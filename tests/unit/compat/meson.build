unit_tests += {'op_events': files('events.c')}
