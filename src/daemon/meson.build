sources += files('control.c', 'daemon.c', 'recording.c', 'spawn.c')
