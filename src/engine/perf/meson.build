sources += files(
  'event.c',
  'probe.c',
  'ring.c',
  'sampler.c',
  'streams.c',
)
