sources += files(
  'closeups.c',
  'event.c',
  'probe.c',
  'ring.c',
  'sampler.c',
  'streams.c',
)
