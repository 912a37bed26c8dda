sources += files(
  'event_spec.c',
  'generic.c',
  'pfm.c',
  'pmu.c',
  'records.c',
)
