sources += files('session.c', 'store.c')
