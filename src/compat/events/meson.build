sources += files('cpu.c', 'event.c', 'label.c', 'ocount.c', 'operf.c', 'ophelp.c', 'sampling.c', 'table.c')
