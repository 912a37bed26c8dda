unit_tests += {
  'control_socket': files('control_socket.c'),
  'engine_choice': files('engine_choice.c'),
}
