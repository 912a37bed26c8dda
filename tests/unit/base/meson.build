unit_tests += {
  'bytes': files('bytes.c'),
  'containers': files('containers.c'),
  'file': files('file.c'),
  'moment': files('moment.c'),
  'text': files('text.c'),
}
