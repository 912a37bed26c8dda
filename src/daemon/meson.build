sources += files('active_slice.c', 'daemon.c', 'protocol.c', 'slicer.c', 'spawn.c')
