sources += files(
  'advice.c',
  'facts.c',
  'missed.c',
  'used.c',
)
