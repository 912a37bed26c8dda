unit_tests += {'perf_records': files('records.c')}
