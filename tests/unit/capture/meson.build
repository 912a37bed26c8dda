unit_tests += {
  'capture_format': files('format.c'),
  'capture_output': files('output.c'),
  'capture_padding': files('padding.c'),
}
