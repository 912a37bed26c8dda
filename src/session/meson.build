sources += files('session.c', 'settings.c', 'store.c')
