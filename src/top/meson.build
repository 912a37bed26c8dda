sources += files('live.c', 'live_source.c', 'output.c', 'screen.c')
