unit_tests += {
  'bytes': files('bytes.c'),
  'containers': files('containers.c'),
  'file': files('file.c'),
  'function_name': files('function_name.c'),
  'moment': files('moment.c'),
  'queue': files('queue.c'),
  'text': files('text.c'),
}
