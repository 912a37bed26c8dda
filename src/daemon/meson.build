sources += files('control.c', 'daemon.c', 'recording.c', 'slicer.c', 'spawn.c')
