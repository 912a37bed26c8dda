sources += files(
  'branch_filter.c',
  'event_spec.c',
  'generic.c',
  'pfm.c',
  'pmu.c',
  'records.c',
)
