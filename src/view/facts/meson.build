sources += files(
  'advice.c',
  'facts.c',
  'languages.c',
  'missed.c',
  'used.c',
)
