sources += files(
  'actions.c',
  'browser.c',
  'frame.c',
  'keys.c',
  'page.c',
  'rescue.c',
  'terminal.c',
)
