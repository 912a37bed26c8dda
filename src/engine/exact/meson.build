sources += files(
  'backlog.c',
  'batch.c',
  'cache.c',
  'calm.c',
  'engine.c',
  'follower.c',
  'region.c',
  'reservation.c',
  'source.c',
  'stepper.c',
  'translating.c',
)
