sources += files(
  'svg.c',
)
