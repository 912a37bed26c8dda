sources += files('opcontrol.c', 'oprof_start.c', 'settings.c')
