unit_tests += {
  'report_compat_smart_names': files('smart_names.c'),
  'report_compat_specification': files('specification.c'),
}
