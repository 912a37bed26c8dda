sources += files('stat.c')
