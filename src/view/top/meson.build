sources += files(
  'browser.c',
  'frame.c',
  'keys.c',
  'page.c',
  'terminal.c',
  'terminal_restore.c',
)
