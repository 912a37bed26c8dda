unit_tests += {
  'bytes': files('bytes.c'),
  'containers': files('containers.c'),
  'file': files('file.c'),
  'text': files('text.c'),
}
