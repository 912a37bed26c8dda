unit_tests += {
  'view_measures': files('measures.c'),
  'view_package': files('package.c'),
  'view_text': files('text.c'),
}
