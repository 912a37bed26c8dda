sources += files('records.c')
