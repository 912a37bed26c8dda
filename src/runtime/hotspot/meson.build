sources += files('hotspot.c')
