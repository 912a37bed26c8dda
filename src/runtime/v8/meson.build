sources += files('v8.c')
