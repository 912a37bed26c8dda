unit_tests += {
  'compat_events': files('events.c'),
  'compat_smart_names': files('smart_names.c'),
  'compat_specification': files('specification.c'),
}
