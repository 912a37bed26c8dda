unit_tests += {
  'bytes': files('bytes.c'),
  'containers': files('containers.c'),
  'file': files('file.c'),
  'moment': files('moment.c'),
  'queue': files('queue.c'),
  'text': files('text.c'),
}
