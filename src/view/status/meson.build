sources += files('status_line.c', 'summary.c')
