sources += files('daemon.c')
