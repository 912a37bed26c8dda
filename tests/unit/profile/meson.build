unit_tests += {
  'profile_name': files('name.c'),
  'profile_sums': files('sums.c'),
}
