unit_tests += {
  'view_json': files('json.c'),
  'view_measures': files('measures.c'),
  'view_package': files('package.c'),
  'view_text': files('text.c'),
}
