sources += files('operf.c', 'ocount.c', 'ophelp.c')
