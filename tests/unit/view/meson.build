unit_tests += {
  'view_package': files('package.c'),
  'view_text': files('text.c'),
}
