unit_tests += {
  'profile_change': files('change.c'),
  'profile_sums': files('sums.c'),
}
