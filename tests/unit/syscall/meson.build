unit_tests += {
  'syscall_decode': files('decode.c'),
  'syscall_properties': files('properties.c'),
  'syscall_selection': files('selection.c'),
}
