unit_tests += {
  'profile_change': files('change.c'),
  'profile_name': files('name.c'),
  'profile_sums': files('sums.c'),
}
