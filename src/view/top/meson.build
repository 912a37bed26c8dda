sources += files(
  'browser.c',
  'frame.c',
  'keys.c',
  'page.c',
  'rescue.c',
  'terminal.c',
)
